"""Every refusal names the file, the line, the JSON path and the cause."""
import json

import numpy as np
import pytest

SMALL = {"family": "gemm", "m": 2, "n": 3, "k": 4}


def refusal(kbench, text):
    (kbench.directory / "s.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    done = kbench("list", "s.json", code=2)
    assert not done.stdout and "s.json: " in done.stderr
    return done.stderr


@pytest.mark.parametrize("text, cause", [
    ("", "the spec is empty"),
    ("// only this", "the spec is empty"),
    ('{\n"m": [1 2]}', "line 2, column 9: syntax error: a comma or colon is missing before: 2"),
    ('/*\r\n*/\r{"m": 1\n"n": 2}', 'line 4, column 1: syntax error: a comma or colon is missing before: "n"'),
    ('{"m": 1,, "n": 2}', "column 9: syntax error: out of place here: ,"),
    ('{"m": 1, 5: 2}', "column 10: syntax error: out of place here: 5"),
    ('{"m": }', "column 7: syntax error: out of place here: }"),
    ('{"m": [1}', "column 9: syntax error: out of place here: }"),
    ("[,]", "column 2: syntax error"),
    ('{"m": 1', "ends before every bracket is closed"),
    ('{"m": 1,', "ends before every bracket is closed"),
    ("{", "ends before every bracket is closed"),
    ("{}\n{}", "line 2, column 1: syntax error: more text after the end"),
    ("{'m': 1}", "double quotes: 'm'"),
    ('{"m": NaN}', "numbers must be finite: NaN"),
    ("```json\n{}\n```", "remove the Markdown"),
    ('{"m": 0x10}', "not a JSON number: 0x10"),
    ('{"m": %s}' % ("1" * 80), "the number is too long"),
    ('{"m": "1}\n', "the string isn't closed"),
    ("{} /* x", "the comment is never closed"),
    ('{"name": "C:\\data"}', "a bad escape"),
    ('{"name": "\\ud800"}', "surrogate"),
    ('{"family": "gemm\\u0000x"}', "\\u0000"),
    (b'{"m":\n1}\0', "line 2: a NUL byte"),
    (b"\xff\xfe{\0}", "UTF-16LE, but is malformed"),
    ("7", "line 1: expected a problem"),
    ("[]", "the list of problems is empty"),
    ("[[]]", "[0]: expected a problem"),
    ("{}", 'missing field "family"'),
    ('{"famly": "gemm"}', 'did you mean "family"?'),
    ('{"defaults": {}}', 'missing "problems"'),
    ('{"problem": [{}]}', 'did you mean "problems"?'),
    ('{"problems": [], "Problems": []}', "duplicate key"),
    ('{"defaults": [], "problems": [{}]}', "defaults: expected an object"),
    ('{"defaults": {"thread": 2}, "problems": [{}]}', 'defaults.thread: unknown key "thread"; did you mean'),
    ('{"defaults": {"m": -1},\n"problems": [{"family": "gemm"}]}', "line 1: defaults.m: -1 is negative"),
    ('{"family": "gemm", "m": 1,\n" M": 1}', 'line 2:  M: duplicate key " M", first given on line 1'),
    ('{"family": "gemm", "m": 1e999}', "overflows 64 bits"),
    ('{"family": "gemm", "alpha": 1e999}', "too large for f32"),
    ('{"comment": ' + "[" * 64 + "]" * 64 + "}", "64 levels"),
])
def test_bad_text(kbench, text, cause):
    assert cause in refusal(kbench, text)


@pytest.mark.parametrize("change, cause", [
    ({"family": "gem"}, '.family: unknown family "gem"; did you mean "gemm"?'),
    ({"aplha": 1}, '.aplha: unknown key "aplha"; did you mean "alpha"?'),
    ({"layout": ["row", "cols"]}, '.layout[1]: unknown word "cols"; did you mean "col"?'),
    ({"k": None}, ': missing field "k"'),
    ({"m": 1.5}, ".m: expected a whole number, but 1.5 is a fraction"),
    ({"m": -1}, ".m: -1 is negative"),
    ({"m": True}, '.m: expected a whole number, but got "true"'),
    ({"m": ""}, ".m: expected a whole number"),
    ({"m": "1,024"}, ".m: expected a whole number"),
    ({"m": 2**63}, ".m: 9223372036854775808 is too large"),
    ({"m": 2**40, "n": 2**40}, ": the size of tensor c overflows"),
    ({"m": 2**30, "n": 2**30}, ": the size of tensor c overflows"),
    ({"ldc": 2**61}, ": the size of tensor c overflows"),
    ({"batch": 2**62}, ": the size of tensor a overflows"),
    ({"alpha": "nan"}, ".alpha: expected a finite number"),
    ({"alpha": 1e39}, ".alpha: 1e+39 is too large for f32"),
    ({"alpha": 1e-60}, ".alpha: 1e-60 is too near 0 for f32"),
    ({"transa": 2}, ".transa: expected true or false"),
    ({"threads": 0}, ".threads: expected a whole number from 1 to 1024"),
    ({"threads": 1025}, ".threads: expected a whole number from 1 to 1024"),
    ({"count": -1}, ".count: -1 is negative"),
    ({"name": ["a"]}, ".name: expected a single value"),
    ({"name": "x" * 1025}, ".name: the name is too long"),
    ({"m": []}, ".m: the list is empty"),
    ({"m": [[1]]}, ".m[0]: expected a single value"),
    ({"m": {"from": 1}}, '.m: the range is missing "to"'),
    ({"m": {"from": 2, "to": 1}}, ".m: the range is empty"),
    ({"m": {"from": -1, "to": 1}}, ".m.from: -1 is negative"),
    ({"m": {"from": 1, "to": 2, "step": 0}}, '.m: "step" must be above 0'),
    ({"m": {"from": 1, "to": 2, "times": 1}}, '.m: "times" must be above 1'),
    ({"m": {"from": 0, "to": 2, "times": 2}}, '.m: with "times", "from" must be above 0'),
    ({"m": {"from": 1, "to": 2, "times": 2, "step": 1}}, '.m: a range takes "step" or "times"'),
    ({"m": {"from": 1, "to": 2, "stp": 1}}, '.m.stp: unknown key "stp"; did you mean "step"?'),
    ({"layout": {"from": 0, "to": 1}}, ".layout: layout is not a number"),
    ({"m": {"from": 1, "to": 10**18}}, ".m: too many cases"),
    ({"alpha": {"from": 0, "to": 1, "step": 1e-300}}, ".alpha: too many cases"),
    ({key: {"from": 1, "to": 65536} for key in ("m", "n", "k", "batch")}, ": too many cases"),
    ({"m": {"from": 1, "to": 100_000}}, ": too many cases: this makes 100001"),
    ({"m": "=m"}, ": the copies form a cycle: m copies m;"),
    ({"m": "=n", "n": "=k", "k": "=n"}, ": the copies form a cycle: "),
    ({"m": "=btch"}, '.m: unknown field to copy "btch"; did you mean "batch"?'),
    ({"m": "=layout"}, ": m copies layout: expected a whole number"),
    ({"lda": 1}, ": lda is 1"),
    ({"lda": [1, 2]}, ": none of the 2 combinations makes sense; in the first, lda is 1"),
    ({"inputs": "a.npy"}, ".inputs: expected an object"),
    ({"inputs": {"a": 1}}, ".inputs.a: expected the path"),
    ({"inputs": {"a": "x", "A": "x"}}, ".inputs.A: duplicate key"),
    ({"inputs": {"aa": "x"}}, ': inputs.aa: unknown tensor "aa"; did you mean "a"?'),
    ({"inputs": {"c": "x"}}, ": inputs.c: tensor c is not read"),
    ({"expect": {"a": "x"}}, ": expect.a: tensor a is not written"),
])
def test_bad_problem(kbench, change, cause):
    text = '{"problems": [\n%s,\n%s]}' % (json.dumps(SMALL), json.dumps({**SMALL, **change}))
    assert "line 3: problems[1]" + cause in refusal(kbench, text)


def test_limits_on_size_and_nesting(kbench):
    text = json.dumps(SMALL)[:-1] + ', "comment": ' + "[" * 63 + "]" * 63 + "}"
    assert kbench("list", "-", stdin=text.ljust(16 << 20)).stdout == "gemm:m=2,n=3,k=4\n"
    assert "16 MiB" in refusal(kbench, text.ljust((16 << 20) + 1))
    assert "16 MiB" in kbench("list", "/dev/zero", code=2).stderr
    assert "100,000" in refusal(kbench, json.dumps([SMALL] * 100_001))


@pytest.mark.parametrize("argument, cause", [
    ("gemn:m=1", 'did you mean "gemm"?'),
    ("m=1,n=2", "FAMILY:KEY=VALUE"),
    ("gemm:m=1,n=1", 'missing field "k"'),
    ("gemm:m=1,2", "expected KEY=VALUE"),
    ("gemm:m=1,M=1", 'duplicate key "m"'),
    ("gemm:m=1,thread=2", 'did you mean "threads"?'),
    ("gemm:m=1.5", "m: expected a whole number"),
    ("gemm:inputs=a.npy", "inputs.TENSOR=PATH"),
    ("gemm:inputs.a=%00", "%00"),
    ("gemm:inputs.a=", "the path is empty"),
    ("gemm:m=1,n=1,k=1,inputs.a=no.npy", "no.npy: can't be read: No such file"),
    ("no/such.json", "No such file"),
    ("gemn", 'no such file, shipped config or family; did you mean "gemm"?'),
    (".", "Is a directory"),
    ("gemm", "gemm is a family, not a case: give its fields, as in gemm:m="),
])
def test_bad_argument(kbench, argument, cause):
    done = kbench("list", "gemm:m=1,n=1,k=1", argument, code=2)
    assert cause in done.stderr and not done.stdout


def test_files_are_checked_for_every_case(kbench, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 4), np.float32))
    message = refusal(kbench, json.dumps({**SMALL, "m": [2, 5], "inputs": {"a": "a.npy"}}))
    assert "gemm:m=5" in message and "a.npy: has shape (2, 4), but tensor a has shape (5, 4)" in message


def test_messages_do_not_pass_escape_codes_to_the_terminal(kbench):
    assert "\x1b" not in refusal(kbench, json.dumps({**SMALL, "\x1b[2J": 1}))
