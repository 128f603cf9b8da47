"""Runs the code blocks of a Markdown page, in order, in one empty folder.

| Block                                      | What happens                                                  |
| ------------------------------------------ | ------------------------------------------------------------- |
| a first line like `// main.c` or `# a.py`  | It is saved under that name                                   |
| `python`                                   | It runs in the page's one interpreter                         |
| `sh`                                       | It runs in a new `bash -e`                                    |
| `console`                                  | Each `$ ` line runs, and must print the lines below it.       |
|                                            | It may fail only if they start with `kiln:`.                  |
|                                            | `$ cat FILE` makes the file if it is missing                  |
| `text` straight after `python` or `sh`     | That block must print it                                      |
| any other `text`                           | Nothing                                                       |

In expected output `...` stands for any text, and all runs of white space are equal. Any other block is an
error. A comment on the line before a block marks it:

    <!-- manual -->             it is slow, or needs the network or a system package: only the manual run
    <!-- checkout -->           only the manual run, and in the root of the checkout
    <!-- beside checkout -->    only the manual run, with the checkout as the folder `kiln`
"""

import contextlib
import dataclasses
import doctest
import json
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\S*)\n(.*?)^```\n*", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?://|#|/\*) ([\w/-]*\.\w+|(?:[\w/-]+/)?(?:BUILD|WORKSPACE))(?: \*/)?\n")
_MARKS = ("manual", "checkout", "beside checkout")
_CHECKER = doctest.OutputChecker()

# Runs each file that is named on its input, and replies with what it printed. An exception ends it.
_INTERPRETER = """
import contextlib, io, json, os, sys
replies, names = os.fdopen(os.dup(1), "w"), {"__name__": "__main__"}
os.dup2(2, 1)
for path in map(str.strip, sys.stdin):
    with open(path) as file, contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(file.read(), path, "exec"), names)
    print(json.dumps(output.getvalue()), file=replies, flush=True)
"""


@dataclasses.dataclass
class Block:
    line: int
    mark: str
    language: str
    text: str
    output: str | None = None


def read_blocks(page: str) -> list[Block]:
    blocks: list[Block] = []
    previous_end = -1
    for match in _BLOCK.finditer(page):
        mark, language, text = match.groups(default="")
        if language != "text":
            blocks.append(Block(page.count("\n", 0, match.start(3)), mark, language, text))
        elif match.start() == previous_end and blocks:
            blocks[-1].output = text
        previous_end = match.end() if language != "text" else -1
    return blocks


def _expect(expected: str | None, printed: str, what: str) -> None:
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    if expected is not None and not _CHECKER.check_output(expected, printed, flags):
        raise AssertionError(f"{what} should print\n{expected}\nand printed\n{printed}")


@dataclasses.dataclass
class Reader:
    """Does what a page says. `checkout` is given only in the manual run."""

    folder: Path
    environment: Mapping[str, str]
    checkout: Path | None = None

    def follow(self, page: Path) -> int:
        """Returns how many blocks it ran."""
        blocks = [block for block in read_blocks(page.read_text()) if self._wants(block)]
        with self._interpreter() as self._python:
            for block in blocks:
                try:
                    self._run(block)
                except AssertionError as error:
                    raise AssertionError(f"{page.name}:{block.line}: {error}") from None
        return len(blocks)

    def _wants(self, block: Block) -> bool:
        if not block.mark:
            return True
        assert block.mark in _MARKS, f"line {block.line}: there is no mark '{block.mark}'"
        return bool(self.checkout)

    @contextlib.contextmanager
    def _interpreter(self) -> Iterator[subprocess.Popen[str]]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            ["python", "-c", _INTERPRETER], cwd=self.folder, env=self.environment, **pipes
        ) as python:
            yield python

    def _run(self, block: Block) -> None:
        folder = self.checkout if block.mark == "checkout" else self.folder
        if block.mark == "beside checkout" and not (folder / "kiln").exists():
            (folder / "kiln").symlink_to(self.checkout)
        if name := _FILE_NAME.match(block.text):
            path = self.folder / name[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.text)
        elif block.language == "python":
            path = self.folder / f"line_{block.line}.py"
            path.write_text(block.text)
            print(path, file=self._python.stdin, flush=True)
            reply = self._python.stdout.readline()
            assert reply, "Python raised an exception"
            _expect(block.output, json.loads(reply), "it")
        elif block.language == "sh":
            _expect(block.output, self._shell(block.text, folder), "it")
        elif block.language == "console":
            for entry in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, expected = re.split(r"(?<!\\)\n", entry, maxsplit=1)
                if (shown := re.fullmatch(r"cat (\S+)", command)) and not (self.folder / shown[1]).exists():
                    (self.folder / shown[1]).write_text(expected)
                printed = self._shell(command + " 2>&1", folder, may_fail=expected.startswith("kiln:"))
                _expect(expected, printed, command)
        else:
            raise AssertionError(f"a block of '{block.language}' must start with the name of its file")

    def _shell(self, script: str, folder: Path, may_fail: bool = False) -> str:
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(
            command,
            cwd=folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert may_fail or done.returncode == 0, f"{script}\nfailed:\n{done.stdout}{done.stderr}"
        return done.stdout
