import attrs
import pytest

from tool4py import Emitter, Hook, Suspend, Tool, ToolError, Toolkit, ToolParam, injected, tool
from tool4py.extend import declare_secrets

KEY = "sk/0123456789"


class EchoParam(ToolParam):
    how: str
    text: str
    progress: Emitter = injected()


@attrs.frozen
class Echo(Tool[EchoParam]):
    def execute(self, params):
        params.progress.emit(params.text)
        raised = {"error": ToolError, "crash": ValueError, "wait": lambda t: Suspend("q", t)}
        if params.how in raised:
            raise raised[params.how](params.text)
        return {"said": params.text}


def toolkit_with(*secrets, **options):
    declare_secrets(echo := Echo(), *secrets, **options)
    return Toolkit([echo, tool(lambda: KEY, name="other")], expose_errors=True)


@pytest.mark.parametrize("how", ["return", "error", "crash", "wait"])
@pytest.mark.parametrize("text", [KEY, "sk%2F0123456789"])
def test_a_declared_secret_is_redacted_from_all_that_its_tool_gives(how, text, caplog):
    class Listen(Hook):
        def on_progress(self, call, progress):
            heard.append(progress.message)

    heard = []
    result = toolkit_with(KEY, None, "").sync.call(
        "echo", {"how": how, "text": text}, hooks=[Listen()]
    )
    shown = repr(
        [result.text, result.data, result.error, result.suspension and result.suspension.data]
    )
    assert "[redacted]" in shown and heard == ["[redacted]"]
    assert "0123456789" not in shown + caplog.text


@pytest.mark.parametrize(("secret", "options"), [("pw", {}), ("postgres", {"errors_only": True})])
def test_a_secret_that_may_be_a_word_is_redacted_from_errors_alone(secret, options):
    call = toolkit_with(secret, **options).sync.call
    assert call("echo", {"how": "return", "text": secret}).data == {"said": secret}
    assert call("echo", {"how": "error", "text": secret}).error.message == "[redacted]"


def test_another_tools_results_are_left_alone():
    assert toolkit_with(KEY).sync.call("other").text == KEY


def test_an_object_with_tool_methods_may_declare_a_token_at_any_time():
    class Client:
        @tool
        def log_in(self) -> str:
            declare_secrets(self, KEY)
            return KEY

        @tool
        def whoami(self) -> str:
            return KEY

    call = Toolkit([Client()]).sync.call
    assert [call("log_in").text, call("whoami").text] == ["[redacted]"] * 2


@pytest.mark.parametrize("error", [ToolError, OSError])
def test_a_secret_is_redacted_from_what_needs_approval_raises(error, caplog):
    class Asking(Echo):
        def needs_approval(self, params):
            raise error(KEY)

    declare_secrets(asking := Asking(), KEY, "a")
    blocking, arguments = Toolkit([asking], expose_errors=True).sync, {"how": "", "text": ""}
    errors = [blocking.call("asking", arguments).error, blocking.preview("asking", arguments).error]
    assert KEY not in repr(errors) + caplog.text
    assert errors[0].code in ("tool_error", "internal_error")


def test_a_short_secret_is_not_redacted_inside_a_word():
    result = toolkit_with("o").sync.call("echo", {"how": "error", "text": "Wrong key: o"})
    assert result.text == "Error (tool_error): Wrong key: [redacted]"
