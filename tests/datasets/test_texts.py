"""Single texts, GLUE's other tasks, and labels that could be lost."""

import pandas as pd
import pytest

from sklearn_drift.datasets import load_nli, load_texts

ROWS = pd.DataFrame(
    {"text": ['Warm, and "short".', "n/a", "Two\nlines; é", "Total"], "label": [1, 0, 0, 1]}
)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", lambda rows, path: rows.to_csv(path)),
        ("a.csv", lambda rows, path: rows.iloc[:, ::-1].to_csv(path, sep=";", index=False)),
        ("a.tsv.gz", lambda rows, path: rows.rename(columns=str.upper).to_csv(path, sep="\t")),
        ("a.jsonl", lambda rows, path: rows.to_json(path, orient="records", lines=True)),
        ("a.parquet", lambda rows, path: rows.to_parquet(path)),
        ("a.xlsx", lambda rows, path: rows.to_excel(path, startrow=2)),
    ],
)
def test_single_texts_come_back_as_pandas_saved_them(name, save, tmp_path):
    save(ROWS, tmp_path / name)
    X, y = load_texts(tmp_path / name, return_X_y=True)
    assert (X.name, X.tolist(), y.tolist()) == ("text", *ROWS.to_numpy().T.tolist())


def test_one_column_is_read_by_its_suffixs_rules_or_refused(tmp_path):
    for name, sep in (("a.csv", ","), ("a.tsv", "\t")):
        ROWS[["text"]].to_csv(tmp_path / name, sep=sep, index=False)
    assert load_texts(tmp_path / "a.csv").data.tolist() == ROWS["text"].tolist()
    with pytest.raises(ValueError, match="quoted=True"):
        load_texts(tmp_path / "a.tsv")
    assert load_texts(tmp_path / "a.tsv", quoted=True).data.tolist() == ROWS["text"].tolist()


@pytest.mark.parametrize(
    ("load", "text", "message"),
    [
        (load_nli, "text,label\nGood.,1\n", "For single texts, use load_texts"),
        (load_texts, "text,text_pair,label\na,b,1\n", "are a pair. Use load_nli"),
        (load_texts, "review,label\nGood.,1\n", "text='review'"),
        (load_texts, "text,label\na,1\nb,1\nc,0\nTotal,2\n", "row of totals"),
        (load_texts, "```csv\ntext\nGood.\n```\n", "Markdown code block"),
        (load_nli, '{"premise": "a", "hypothesis": "b"}\n', r"end in \.jsonl"),
    ],
)
def test_a_refusal_names_the_remedy(write, load, text, message):
    with pytest.raises(ValueError, match=message):
        load(write("a.txt", text))


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t5\t6\t" Go , he said .\tb\n',
        'id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n7\t2\t3\t" Go , he said .\tb\t1\n',
        'index\tquestion\tsentence\tlabel\n0\t" Go , he said .\tb\t1\n',
    ],
    ids=["MRPC", "QQP", "QNLI"],
)
def test_glues_other_tasks(write, text):
    X, y = load_nli(write("a.tsv", text), return_X_y=True)
    assert (X.to_numpy().tolist(), y.tolist()) == ([['" Go , he said .', "b"]], [1])


def test_minus_one_is_dropped_only_if_it_is_no_class(write):
    three = write("three.csv", "text,label\na,1\nb,0\nc,-1\n")
    names = {1: "good", 0: "mixed", -1: "bad"}
    assert load_texts(three, label_names=names).target.tolist() == ["good", "mixed", "bad"]
    assert load_texts(three, label_names=["bad", "good"]).n_dropped == 1
    with pytest.raises(ValueError, match=r"may be a class.*label_names"):
        load_texts(three)
    assert load_texts(write("two.csv", "text,label\na,1\nb,-1\n")).target.tolist() == [1, -1]


def test_no_labels_are_never_silent(write):
    path = write("a.csv", "text,verdict\na,good\n")
    with pytest.warns(UserWarning, match=r"\['verdict'\] holds them, name it with label="):
        assert load_texts(path).target is None
    assert load_texts(path, label="verdict").target.tolist() == ["good"]
    with pytest.warns(UserWarning, match="y is None"):
        load_texts(write("b.csv", "id,text\n1,a\n"), return_X_y=True)


@pytest.mark.parametrize("cells", [["1", "2,0"], ["1", "2 0"], ["[1]", "[2, 0]"], ["a", "a;b"]])
def test_several_labels_in_a_cell_are_refused_with_the_remedy(cells, tmp_path):
    path = tmp_path / "rows.tsv"
    path.write_text("text\tlabel\n" + "".join(f"a text\t{cell}\n" for cell in cells))
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        load_texts(path)
