"""The npm package, packed, and installed in a project outside the checkout."""

import re
import shutil

import pytest

from tests.client.npm import SOURCE, packed, succeeds
from tests.harness import ROOT, tool

WRONG = """
// @ts-expect-error: a request has no such field.
await memory.search("ada", "my pet", { limt: 3 });
// @ts-expect-error: a reply has no such field.
console.log(context.tokens);
// @ts-expect-error: it streams.
await memory.call("Chat", {});
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    succeeds(folder, tool("npm"), "install", "--offline", "--no-audit", packed(folder))
    for name in ("@ai-sdk", "@types", "ai", "zod"):
        (folder / "node_modules" / name).symlink_to(SOURCE / "node_modules" / name)
    shutil.copytree(SOURCE / "test", folder / "test")
    return folder


def test_the_packages_own_tests_pass(project, variables):
    imports = [f"import './test/{name}.js';" for name in ("client", "ai-sdk", "openclaw")]
    (project / "all.js").write_text("\n".join(imports))
    succeeds(project, tool("node"), "all.js", env=variables)


def test_the_manuals_code_compiles_strictly_and_runs(project, variables, user):
    page = (ROOT / "docs/typescript.md").read_text().replace('"ada"', f'"{user}"')
    client, middleware = re.findall(r"```ts\n(.*?)```", page, re.DOTALL)
    (project / "client.ts").write_text(client)
    (project / "wrong.ts").write_text(client + WRONG)
    (project / "middleware.ts").write_text(middleware.replace("gpt-5", "stateless"))
    options = "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"
    compiler = tool("node"), SOURCE / "node_modules/typescript/bin/tsc"
    succeeds(project, *compiler, *options, *project.glob("*.ts"))
    assert "Biscuit" in succeeds(project, tool("node"), "client.js", env=variables)
    assert succeeds(project, tool("node"), "middleware.js", env=variables).strip()
