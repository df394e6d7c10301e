import re

from lm_eval_stance.cli.main import main


def test_list_shows_status_size_source_and_terms(data_folder, capsys):
    (data_folder / "srq").mkdir(parents=True)
    (data_folder / "srq/stance_dataset.json").write_text("{}")
    assert main(["data", "list"]) == 0
    shown = capsys.readouterr().out
    assert re.search(r"wtwt +missing +51,284 +10.5 +Conforti.*\n.*agreement\n.*--accept", shown)
    assert re.search(r"srq +damaged", shown)
    assert re.search(r"demo +present.*\n.*model-labelled, not a benchmark", shown)


def test_fetch_refuses_in_one_line(capsys):
    for names, remedy in ((["covid"], "fetch covid --accept-terms"), (["srq", "x"], "Choose from")):
        assert main(["data", "fetch", *names]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert remedy in line


def test_fetch_only_verifies_what_is_present(real_data, capsys):
    assert main(["data", "fetch", "SemEval,covid", "pheme"]) == 0
    assert capsys.readouterr().out.count("present and verified") == 3
