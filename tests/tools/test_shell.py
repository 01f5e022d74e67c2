import os
import shutil
import socket
import subprocess
import sys
import time
import venv

import anyio
import pytest

from tool4py import DefinitionError, Toolkit
from tool4py.tools._shell import RunShell, shell_skill

fcntl = pytest.importorskip("fcntl", reason="needs POSIX")

# The lock is free only once the background child is dead. Left alone, it ends and leaves a mark.
CHILD = "exec 9>lock; flock 9; (sleep 8; touch survived) & echo started; touch ready; "


def kit(folder, **options):
    return Toolkit([shell_skill(folder, requires_approval=False, **options)])


def shell(folder, command, **options):
    return kit(folder, **options).sync.call("run_shell", {"command": command})


def python(folder, code, **options):
    return kit(folder, **options).sync.call("run_python", {"code": code})


def need_bubblewrap(needs):
    needs(shutil.which("bwrap"), "bubblewrap is not installed")
    if subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).returncode:
        pytest.skip("this kernel or container does not let bubblewrap make namespaces")


@pytest.fixture(
    params=[False, pytest.param(True, marks=pytest.mark.extended)], ids=["plain", "sandbox"]
)
def sandbox(request, needs):
    if request.param:
        need_bubblewrap(needs)
    return request.param


@pytest.fixture
def wait_for_child(tmp_path, needs):
    needs(shutil.which("flock"), "flock is not installed")

    def wait():
        with (tmp_path / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
        assert (tmp_path / "ready").exists()
        assert not (tmp_path / "survived").exists()

    return wait


@pytest.mark.anyio
async def test_a_command_gives_its_output_and_exit_code(tmp_path, sandbox):
    command = r"cat; echo é > a; cat a; printf '\377' >&2; exit 3"
    result = await kit(tmp_path, sandbox=sandbox).call("run_shell", {"command": command})
    assert result.data == {
        "exit_code": 3,
        "stdout": "é\n",
        "stderr": r"\xff",
        "stdout_bytes": 3,
        "stderr_bytes": 1,
    }
    assert (tmp_path / "a").exists()


def test_a_python_program_is_run(tmp_path, sandbox):
    data = python(tmp_path, "import attrs; print('茶'); 1/0", sandbox=sandbox).data
    assert (data["exit_code"], data["stdout"]) == (1, "茶\n")
    assert "ZeroDivisionError" in data["stderr"]


@pytest.mark.parametrize(("name", "field"), [("run_shell", "command"), ("run_python", "code")])
def test_approval_is_the_default(tmp_path, name, field):
    assert Toolkit([shell_skill(tmp_path)]).sync.call(name, {field: "1"}).status == "suspended"


def test_the_hosts_variables_stay_behind(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("HOST_KEY", "made-up")
    result = shell(tmp_path, "echo $HOST_KEY/$MODE", env={"MODE": "test"}, sandbox=sandbox)
    assert result.data["stdout"] == "/test\n"


def test_long_output_keeps_both_ends_and_its_total(tmp_path):
    data = python(tmp_path, "print('first' + 'x' * 999_990 + 'last')", max_output=10).data
    assert data["stdout"].startswith("first\n[999990 of 1000000 bytes cut")
    assert data["stdout"].endswith("]\nlast\n")
    assert data["stdout_bytes"] == 1_000_000


def test_a_timeout_kills_the_group(tmp_path, sandbox, wait_for_child):
    result = shell(tmp_path, CHILD + "wait", time_limit=1.5, sandbox=sandbox)
    assert not result.ok and result.error.code == "timeout"
    assert "started" in result.error.message
    wait_for_child()


def test_no_background_job_outlives_the_call(tmp_path, sandbox, wait_for_child):
    assert shell(tmp_path, CHILD, sandbox=sandbox).data["exit_code"] == 0
    wait_for_child()


@pytest.mark.anyio
async def test_cancelling_kills_the_group(tmp_path, wait_for_child):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(kit(tmp_path).call, "run_shell", {"command": CHILD + "wait"})
        while not (tmp_path / "ready").exists():
            await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    wait_for_child()


def test_the_sandbox_has_no_network(tmp_path, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        data = python(tmp_path, code, sandbox=sandbox).data
    assert data["exit_code"] == int(sandbox)
    assert ("ConnectionRefusedError" in data["stderr"]) == sandbox


def test_the_sandbox_neither_reads_nor_writes_beside_the_root(tmp_path, sandbox):
    (tmp_path / "root").mkdir()
    (tmp_path / "private").write_text("mine")
    result = shell(tmp_path / "root", "cat ../private; touch ../new", sandbox=sandbox)
    assert result.data["stdout"] == ("" if sandbox else "mine")
    assert (tmp_path / "new").exists() != sandbox


@pytest.mark.extended
def test_the_sandbox_mounts_programs_read_only(tmp_path, needs):
    need_bubblewrap(needs)
    code = (
        "import os, sys\n"
        "mounts = '/', '/proc', '/usr', sys.prefix\n"
        "print(all(os.statvfs(mount).f_flag & os.ST_RDONLY for mount in mounts))"
    )
    assert python(tmp_path, code, sandbox=True).data["stdout"] == "True\n"


def test_a_missing_or_broken_sandbox_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DefinitionError, match="install bubblewrap"):
        shell_skill(tmp_path, sandbox=True)
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o700)
    with pytest.raises(DefinitionError, match="no namespaces"):
        shell_skill(tmp_path, sandbox=True)


def test_bad_input_is_refused(tmp_path):
    assert shell(tmp_path, "echo \0").error.code == "not_started"
    with pytest.raises(DefinitionError, match="not a folder"):
        shell_skill(tmp_path / "missing")
    with pytest.raises(DefinitionError, match="above 0"):
        shell_skill(tmp_path, time_limit=0)
    with pytest.raises(DefinitionError, match="above 0"):
        shell_skill(tmp_path, max_output=0)
    assert shell(tmp_path, "-x").data["exit_code"] == 127


def test_other_systems_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DefinitionError, match="process groups"), monkeypatch.context() as patch:
        patch.setattr("tool4py.tools._shell.os", type("Windows", (), {"name": "nt"}))
        RunShell(tmp_path)


def test_the_tools_run_alone_and_outlast_their_time_limit(tmp_path):
    tool = RunShell(tmp_path, time_limit=500)
    assert tool.requires_approval
    assert not tool.parallel
    assert tool.timeout > 500


def test_home_is_the_root(tmp_path):
    assert shell(tmp_path, "echo $HOME").data["stdout"] == f"{tmp_path}\n"


def test_python_does_not_hold_back_what_it_printed(tmp_path):
    assert python(tmp_path, "import os; print('so far'); os._exit(1)").data["stdout"] == "so far\n"


def test_a_daemon_that_holds_the_pipes_does_not_hold_the_call(tmp_path):
    code = "import subprocess as s; print(s.Popen(['sleep', '8'], start_new_session=True).pid)"
    started = time.monotonic()
    daemon = int(python(tmp_path, code).data["stdout"])
    assert time.monotonic() - started < 8
    os.kill(daemon, 9)


def host(folder, command, sandbox=False, **streams):
    """Run a command from a host process of its own."""
    code = (
        "from tool4py import Toolkit; from tool4py.tools import RunShell\n"
        f"tool = RunShell({str(folder)!r}, sandbox={sandbox}, requires_approval=False)\n"
        f"Toolkit([tool]).sync.call('run_shell', dict(command={command!r}))"
    )
    return subprocess.Popen([sys.executable, "-c", code], **streams)


def test_the_hosts_input_is_not_read(tmp_path):
    with host(tmp_path, "cat > seen", stdin=subprocess.PIPE) as process:
        process.communicate(b"typed")
    assert (tmp_path / "seen").read_text() == ""


@pytest.mark.extended
def test_the_sandbox_dies_with_its_host(tmp_path, needs, wait_for_child):
    need_bubblewrap(needs)
    with host(tmp_path, CHILD + "wait", sandbox=True) as process:
        while process.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.01)
        process.kill()
    wait_for_child()


@pytest.mark.extended
def test_the_sandbox_has_only_what_programs_need(tmp_path, needs):
    need_bubblewrap(needs)
    command = (
        "grep CapEff /proc/self/status; readlink /proc/self/ns/pid; "
        "test -e /etc/passwd; echo $?; test -w /tmp; echo $?"
    )
    lines = shell(tmp_path, command, sandbox=True).data["stdout"].splitlines()
    capabilities, processes, no_accounts, no_scratch = lines
    assert int(capabilities.split()[1], 16) == 0
    assert processes != os.readlink("/proc/self/ns/pid")
    assert (no_accounts, no_scratch) == ("1", "0")


def test_bash_activates_a_venv(tmp_path, sandbox, needs):
    needs(shutil.which("bash"), "bash is not installed")
    venv.create(tmp_path / "venv", symlinks=True)
    command = "source venv/bin/activate && python -c 'import sys; print(sys.prefix)'"
    data = shell(tmp_path, command, shell="bash", sandbox=sandbox).data
    assert data["stdout"] == f"{tmp_path.resolve() / 'venv'}\n", data


def test_the_model_is_told_which_shell_it_has(tmp_path, needs):
    needs(shutil.which("bash"), "bash is not installed")
    assert RunShell(tmp_path).description.endswith("The shell is POSIX sh, not bash.")
    assert RunShell(tmp_path, shell="bash").description.endswith("The shell is bash.")


@pytest.mark.parametrize("place", ["home", "project/home", "."])
def test_home_keeps_settings_out_of_the_root(tmp_path, sandbox, needs, place):
    needs(shutil.which("git"), "git is not installed")
    root, home = tmp_path / "project", tmp_path / place
    root.mkdir()
    home.mkdir(exist_ok=True)
    options = {"home": home, "sandbox": sandbox}
    assert shell(root, "git config --global user.name Ana", **options).data["exit_code"] == 0
    code = "import os; print(open(os.path.expanduser('~/.gitconfig')).read())"
    assert "Ana" in python(root, code, **options).data["stdout"]
    assert (home / ".gitconfig").exists() and not (root / ".gitconfig").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shell": "no-such-shell"}, "there is no shell"),
        ({"shell": "bash -l"}, "there is no shell"),
        ({"shell": True}, "there is no shell"),
        ({"shell": "true"}, "cannot be the shell"),
        ({"home": "no-such-folder"}, "not a folder"),
        ({"home": ".", "env": {"HOME": "."}}, "both set HOME"),
    ],
)
def test_a_bad_shell_or_home_is_refused(tmp_path, options, message):
    with pytest.raises(DefinitionError, match=message):
        shell_skill(tmp_path, **options)


@pytest.mark.extended
def test_a_shell_that_the_sandbox_cannot_see_is_refused(tmp_path, needs):
    need_bubblewrap(needs)
    (root := tmp_path / "project").mkdir()
    (tmp_path / "sh").symlink_to("/bin/sh")
    assert shell(root, "echo hi", shell=tmp_path / "sh").data["stdout"] == "hi\n"
    with pytest.raises(DefinitionError, match="where the sandbox can see it"):
        RunShell(root, shell=tmp_path / "sh", sandbox=True)
