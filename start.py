#!/usr/bin/env python3
"""Set Forktale up in `.venv` if that is needed, then run it.

python3 start.py [forktale arguments]
python3 start.py test [pytest arguments]
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

# An old Python has to get this far to say so: keep to the syntax of 3.6 in this file.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"Forktale needs Python 3.11 or later and this is {sys.version.split()[0]}: "
        "install a newer one from python.org and run start.py with it."
    )

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
INSTALLED = VENV / "forktale-installed"
"""The fingerprint of the last complete install, then the extras that it covered."""
INSTALLING = VENV / "forktale-installing"
PACKAGES = ("adapters", "bot", "storage")


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["test"]:
        prepare("test")
        os.chdir(ROOT)
        become([program("python"), "-m", "pytest", "-n", "3", *arguments[1:]])
    else:
        prepare()
        become([program("forktale"), *arguments])


def prepare(*extras: str) -> None:
    """Make sure that `.venv` holds the project, the local model's packages and `extras`."""
    with Path(__file__).open("rb") as lock:
        if sys.platform != "win32":
            import fcntl

            # A second start must wait for an install, not take it for an interrupted one.
            fcntl.flock(lock, fcntl.LOCK_EX)
        current = fingerprint()
        recorded = INSTALLED.read_text().split() if INSTALLED.exists() else []
        complete = recorded[:1] == [current] and not INSTALLING.exists()
        if complete and set(extras) <= set(recorded) and all(map(exists, ("python", "forktale"))):
            return
        wanted = sorted({*extras, *recorded[1:]})
        create_environment()
        INSTALLING.touch()
        installed = install(wanted)
        # Pip compiles every package but an editable one.
        works(program("python"), "-m", "compileall", *(str(ROOT / name) for name in PACKAGES))
        INSTALLED.write_text(" ".join([current, *wanted]) if installed else "")
        INSTALLING.unlink()
        if not installed:
            sys.exit("The packages could not be installed: fix what pip reports above, then start again.")


def fingerprint() -> str:
    # An editable install points at this folder, so a moved folder needs a new one.
    sources = [bytes(ROOT), (ROOT / "requirements.txt").read_bytes(), (ROOT / "pyproject.toml").read_bytes()]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


def create_environment() -> None:
    python = program("python")
    # After an interruption pip may take a half-written package for a whole one.
    if INSTALLING.exists() or not works(python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"):
        say(f"Creating a Python environment in {VENV}")
        if not works(sys.executable, "-m", "venv", "--clear", "--without-pip", str(VENV)):
            sys.exit(
                f"Python could not create {VENV}: check that you may write there and that Python has "
                "its venv module (on Debian and Ubuntu: sudo apt install python3-venv)."
            )
    if not works(python, "-m", "pip", "--version") and not works(python, "-m", "ensurepip"):
        sys.exit(
            "This Python cannot set up pip, because its ensurepip module is missing or broken: "
            "install it (on Debian and Ubuntu: sudo apt install python3-venv), then start again."
        )


def install(extras: list[str]) -> bool:
    say("Installing Forktale's packages. This happens once and takes a minute or two.")
    if pip_install([*extras, "local"]):
        return True
    say("Trying again without the local model, which is not built for every machine.")
    if not pip_install(extras):
        return False
    say(f"Installed without the local model, so Forktale needs an API key. To retry, delete {INSTALLED}")
    return True


def pip_install(extras: list[str]) -> bool:
    project = f".[{','.join(extras)}]" if extras else "."
    command = [program("python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--only-binary", "xllamacpp", "--constraint", "requirements.txt", "--editable", project]
    # Piped lines are meant for Forktale, and only its replies belong on standard output.
    return subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0


def works(*command: str) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:
        return False


def program(name: str) -> str:
    return str(VENV / "Scripts" / f"{name}.exe" if sys.platform == "win32" else VENV / "bin" / name)


def exists(name: str) -> bool:
    return Path(program(name)).exists()


def become(command: list[str]) -> None:
    if sys.platform != "win32":
        os.execv(command[0], command)
    else:
        # Windows cannot replace a process. Ctrl-C reaches both, and is the child's to handle.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Set-up was interrupted; it will run again at the next start.")
    except OSError as error:
        sys.exit(f"Set-up failed: {error}")
