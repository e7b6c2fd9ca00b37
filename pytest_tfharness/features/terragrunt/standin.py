"""What Terragrunt runs in place of the engine. It is a script: its arguments are our socket and the engine's words."""

import json
import os
import socket
import sys


def main() -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        call = {"words": sys.argv[2:], "cwd": os.getcwd(), "env": dict(os.environ)}
        connection.sendall(json.dumps(call).encode() + b"\n")
        answer = json.loads(connection.makefile("rb").read() or b'{"code": 1, "text": ""}')
    if program := answer.get("program"):
        os.execv(program, [program, *sys.argv[2:]])
    (sys.stderr if answer["code"] else sys.stdout).buffer.write(answer["text"].encode("utf-8", "replace"))
    return int(answer["code"])


if __name__ == "__main__":
    sys.exit(main())
