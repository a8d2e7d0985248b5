"""The cache of machine code, tried on a copy of the package with two small kernels."""

import ast
import inspect
import os
import pkgutil
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from conftest import ROOT
from numba.extending import is_jitted

from rulemill.algorithms import compiling

PACKAGES_WITH_KERNELS = ["rulemill.algorithms", "rulemill.analyses", "rulemill.data"]
KERNEL = "from rulemill.algorithms.compiling import kernel\n{imports}\n@kernel\ndef {name}():\n    return {value}\n"
CALL = """
from rulemill.algorithms.outer import outer
print(outer(), "cached" if outer.stats.cache_hits else "compiled", outer.stats.cache_path)
"""


class Install:
    """A copy of the package, in which the kernel `outer` calls the kernel `inner` of another module."""

    def __init__(self, folder):
        self.folder = folder
        self.package = folder / "site/rulemill"
        self.algorithms = self.package / "algorithms"
        shutil.copytree(ROOT / "rulemill", self.package, ignore=shutil.ignore_patterns("__pycache__"))
        imports = "from rulemill.inner import inner"
        (self.algorithms / "outer.py").write_text(KERNEL.format(imports=imports, name="outer", value="inner()"))
        self.set_inner(1)

    def set_inner(self, value):
        """It lies outside `algorithms`, as an analysis's kernels do."""
        (self.package / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=value))

    def forbid_writing(self):
        """A file in the folder's place stops root too."""
        (self.algorithms / "__pycache__").touch()

    def call(self, before="", **environment):
        """The outer kernel's answer, where its code came from, and the folder of its cache."""
        usual = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
        usual |= {"PYTHONPATH": str(self.folder / "site"), "HOME": os.devnull}
        command = [sys.executable, "-B", "-c", before + CALL]
        return subprocess.check_output(command, cwd=self.folder, env=usual | environment, text=True).split()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_the_cache_follows_every_kernel_and_no_other_code(install):
    assert install.call()[:2] == ["1", "compiled"]
    with (install.algorithms / "mining/search.py").open("a") as file:
        file.write("# other words\n")
    assert install.call()[:2] == ["1", "cached"]

    versions = install.algorithms / "__pycache__/rulemill-kernels"
    for age in range(1, 6):
        (versions / f"old{age}").mkdir()
        os.utime(versions / f"old{age}", (1000 - age, 1000 - age))
    install.set_inner(2)
    assert install.call()[:2] == ["2", "compiled"]
    assert sorted(path.name for path in versions.glob("old*")) == ["old1", "old2"]


def test_a_read_only_install_uses_the_home_folder_or_else_no_cache(install):
    install.forbid_writing()
    assert install.call() == ["1", "compiled", "None"]
    assert install.call(HOME=str(install.folder))[2].startswith(f"{install.folder}/.cache/rulemill-kernels/")


@pytest.mark.parametrize("opened", ["cache", "cache/rulemill-kernels"])
def test_no_code_is_loaded_from_where_another_user_could_put_it(install, opened):
    install.forbid_writing()
    setting = {"NUMBA_CACHE_DIR": str(install.folder / "cache")}
    assert install.call(**setting)[2].startswith(setting["NUMBA_CACHE_DIR"])
    (install.folder / opened).chmod(0o777)
    assert install.call(**setting) == ["1", "compiled", "None"]


def test_a_failure_to_save_the_code_is_no_failure_to_run(install):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert install.call(limit)[:2] == ["1", "compiled"]
    assert not [*install.algorithms.rglob("*.nbc")]
    assert install.call()[:2] == ["1", "compiled"]


def test_the_users_own_functions_are_cached_where_they_were(install):
    (install.folder / "users.py").write_text("import numba\n@numba.njit(cache=True)\ndef one():\n    return 1\n")
    install.call("import rulemill.algorithms.outer, users; users.one()")
    assert [*install.folder.glob("__pycache__/users.one-*.nbc")]


def test_all_that_a_kernel_takes_from_the_package_is_in_the_caches_key():
    """Numba freezes the constants that a kernel reads, so one from a module outside the key would go stale."""
    modules = []
    for package in map(import_module, PACKAGES_WITH_KERNELS):
        for entry in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            modules.append(import_module(entry.name))
    keyed = compiling.kernel_sources()
    kernels = {value.py_func for module in modules for value in vars(module).values() if is_jitted(value)}
    assert len(kernels) > 20
    assert {os.path.realpath(inspect.getfile(kernel)) for kernel in kernels} <= keyed.keys()
    assert os.path.realpath(compiling.__file__) in keyed

    read = {name for kernel in kernels for name in kernel.__code__.co_names if name in kernel.__globals__}
    nodes = [node for source in keyed.values() for node in ast.walk(ast.parse(source))]
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    constants_read = {name for name in read if name.isupper()}
    assert constants_read <= assigned
