# The programs that some tests need besides Python. Sourced by .ci/run.

OPENCODE=opencode-ai@1.19.5
PACKAGES=(postgresql bubblewrap chromium iproute2 npm)

# Debian keeps the server's programs off the PATH.
postgres_folder() {
    local initdb
    initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    [[ -x $initdb ]] && dirname "$initdb"
}

has() {
    case $1 in
        postgresql) postgres_folder ;;
        bubblewrap) command -v bwrap ;;
        chromium) command -v chromium || command -v chromium-browser || command -v google-chrome ;;
        iproute2) command -v ip ;;
        *) command -v "$1" ;;
    esac >/dev/null
}

missing() {
    local package
    for package in "${PACKAGES[@]}"; do has "$package" || printf '%s ' "$package"; done
}

provide_programs() {
    if [[ -n $(missing) && $EUID == 0 ]] && has apt-get; then
        apt-get update -qq
        # shellcheck disable=SC2046
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(missing) >/dev/null
    fi
    if has npm; then
        local folder=$PWD/.venv/$OPENCODE
        [[ -x $folder/node_modules/.bin/opencode ]] || npm install --silent --prefix "$folder" "$OPENCODE"
        export PATH=$folder/node_modules/.bin:$PATH
    fi
    # With it, a test that lacks its program fails, where otherwise it would be skipped.
    [[ -n $(missing) ]] || export FORKTALE_TEST_ALL=1
    report_missing
}

report_missing() {
    [[ -n $(missing) ]] || return 0
    echo "Some tests are skipped. To run them all: sudo apt-get install $(missing)" >&2
    [[ -z ${CI:-} ]]
}

# The server refuses to run as root.
as_server() {
    local program=$(postgres_folder)/$1
    shift
    if [[ $EUID == 0 ]]; then
        (cd / && runuser -u nobody -- "$program" "$@")
    else
        "$program" "$@"
    fi
}

# On a free loopback port, until this shell exits.
start_postgres() {
    local port password
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    password=$(python3 -c 'import secrets; print(secrets.token_hex())')
    SERVER_FOLDER=$(mktemp -d /tmp/forktale-postgres.XXXXXX)
    trap stop_postgres EXIT
    echo "$password" >"$SERVER_FOLDER/password"
    [[ $EUID != 0 ]] || chown -R nobody "$SERVER_FOLDER"
    # MD5, because tests open thousands of connections and SCRAM is slow on purpose.
    as_server initdb -D "$SERVER_FOLDER/data" -U forktale -A md5 --pwfile "$SERVER_FOLDER/password" \
        -E UTF8 --no-locale --no-sync >/dev/null
    as_server pg_ctl -D "$SERVER_FOLDER/data" -l "$SERVER_FOLDER/log" --silent start \
        -o "-h 127.0.0.1 -p $port -k '' -c fsync=off -c max_connections=300" ||
        { cat "$SERVER_FOLDER/log" >&2; return 1; }
    export FORKTALE_TEST_POSTGRES=postgresql://forktale:$password@127.0.0.1:$port/postgres
}

stop_postgres() {
    as_server pg_ctl -D "$SERVER_FOLDER/data" --silent --mode immediate stop || true
    rm -rf "$SERVER_FOLDER"
}
