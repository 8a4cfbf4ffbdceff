"""A scripted ACP agent, run as `python acp_agent.py FOLDER [ABILITY ...]`, and a test's handle on it.

It speaks the wire format itself, so that it starts at once and shares no mistake with the SDK.
Each prompt takes the next script, which is a list of actions: see `Agent.act`.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import uuid
from pathlib import Path


class ScriptedAgent:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "scripts").mkdir(parents=True)
        (folder / "log").touch()
        self._queued = 0

    def config(self, *abilities: str) -> dict:
        """The `[models.X]` table. Abilities: resume, load, close, delete, image, models, mute, future."""
        return {
            "provider": "acp",
            "command": sys.executable,
            "args": ["-I", "-S", __file__, str(self.folder), *abilities],
            "folder": str(self.folder / "work"),
        }

    def will(self, *actions: str | dict) -> None:
        """Queue one turn. With nothing queued, the Nth prompt is answered with "Reply N."."""
        self._queued += 1
        (self.folder / "scripts" / f"{self._queued:05}").write_text(json.dumps(actions))

    def calls(self, method: str) -> list[dict]:
        """The parameters of each call so far, with the `pid` that got it."""
        whole_lines = (self.folder / "log").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, whole_lines) if call["method"] == method]

    @property
    def prompts(self) -> list[dict]:
        return self.calls("session/prompt")

    def forget_sessions(self) -> None:
        for session in self.folder.glob("session-*"):
            session.unlink()


class Agent:
    def __init__(self, folder: Path, abilities: list[str]) -> None:
        self.folder, self.abilities = folder, abilities
        self.open: dict[str, threading.Event] = {}  # Each session, and whether it was cancelled.
        self.answers: dict[str, queue.Queue] = {}
        self.lock = threading.RLock()

    def serve(self) -> None:
        for message in map(json.loads, sys.stdin):
            if "method" not in message:
                self.answers[message["id"]].put(message.get("result", {"outcome": "error"}))
                continue
            self.record(message["method"], **message["params"])
            if message["method"] == "session/cancel":
                self.open[message["params"]["sessionId"]].set()
            elif "id" in message and "mute" not in self.abilities:
                threading.Thread(target=self.respond, args=[message], daemon=True).start()

    def respond(self, request: dict) -> None:
        result = getattr(self, request["method"].replace("/", "_"))(**request["params"])
        self.send(id=request["id"], **(result if "error" in result else {"result": result}))

    def record(self, method: str, **facts: object) -> None:
        with self.lock, (self.folder / "log").open("a") as log:
            log.write(json.dumps({"method": method, "pid": os.getpid(), **facts}) + "\n")

    def send(self, **message: object) -> None:
        with self.lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, session: str, kind: str, **fields: object) -> None:
        update = {"sessionUpdate": kind, **fields}
        self.send(method="session/update", params={"sessionId": session, "update": update})

    def initialize(self, **_: object) -> dict:
        self.record("environment", env=dict(os.environ))
        able = {
            "loadSession": "load" in self.abilities,
            "promptCapabilities": {"image": "image" in self.abilities},
            "sessionCapabilities": {name: {} for name in {"resume", "close", "delete"} & {*self.abilities}},
        }
        return {"protocolVersion": 2 if "future" in self.abilities else 1, "agentCapabilities": able}

    def session_new(self, **_: object) -> dict:
        session = f"session-{uuid.uuid4().hex}"
        (self.folder / session).touch()
        self.open[session] = threading.Event()
        choice = {
            "id": "llm",
            "name": "Model",
            "category": "model",
            "type": "select",
            "currentValue": "small",
        }
        choice["options"] = [{"value": size, "name": size} for size in ("small", "large")]
        return {"sessionId": session, "configOptions": [choice] if "models" in self.abilities else []}

    def session_resume(self, sessionId: str, **_: object) -> dict:
        if not (self.folder / sessionId).exists():
            return {"error": {"code": -32602, "message": "Unknown session"}}
        self.open[sessionId] = threading.Event()
        return {}

    def session_load(self, sessionId: str, **_: object) -> dict:
        result = self.session_resume(sessionId)
        for said in [] if result else (self.folder / sessionId).read_text().splitlines():
            self.update(sessionId, "agent_message_chunk", content={"type": "text", "text": said})
            self.update(sessionId, "tool_call", toolCallId="old", title="Replayed")
        return result

    def session_set_config_option(self, **_: object) -> dict:
        return {"configOptions": []}

    def session_close(self, sessionId: str) -> dict:
        del self.open[sessionId]
        return {}

    def session_delete(self, sessionId: str) -> dict:
        (self.folder / sessionId).unlink(missing_ok=True)
        return {}

    def session_prompt(self, sessionId: str, **_: object) -> dict:
        if sessionId not in self.open:
            return {"error": {"code": -32602, "message": "The session is not open"}}
        with self.lock:
            actions = [f"Reply {(self.folder / 'log').read_text().count('session/prompt')}."]
            if script := min((self.folder / "scripts").iterdir(), default=None):
                actions = json.loads(script.read_text())
                script.unlink()
        for action in actions:
            if result := self.act(sessionId, action):
                return result
        return {"stopReason": "end_turn"}

    def act(self, session: str, action: str | dict) -> dict | None:
        match action:
            case str(text):
                with (self.folder / session).open("a") as history:
                    print(ascii(text), file=history)
                self.update(session, "agent_message_chunk", content={"type": "text", "text": text})
            case {"update": kind, **fields}:
                self.update(session, kind, **fields)
            case {"ask": call, "kinds": kinds}:
                asked = uuid.uuid4().hex
                self.answers[asked] = queue.Queue()
                options = [{"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in kinds]
                params = {"sessionId": session, "toolCall": call, "options": options}
                self.send(id=asked, method="session/request_permission", params=params)
                self.record("permission", **self.answers[asked].get()["outcome"])
            case {"wait": "for cancel"}:
                self.open[session].wait()
                return {"stopReason": "cancelled"}
            case {"wait": "for ever"}:
                threading.Event().wait()
            case {"spawn": "child"}:
                child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"])
                self.record("child", child=child.pid)
            case {"die": last_words}:
                print(last_words, file=sys.stderr, flush=True)
                os._exit(1)
            case _:
                return action  # The answer itself: a stop reason or an error.
        return None


if __name__ == "__main__":
    Agent(Path(sys.argv[1]), sys.argv[2:]).serve()
    os._exit(0)
