from pipeline.messages.formatting import format_table


def test_a_table_keeps_text_as_it_is_and_aligns_wide_characters():
    table = format_table(["video", "score"], [["[red]a", "1.0"], ["跳高", "10.0"]])
    assert table == "video   score\n[red]a    1.0\n跳高     10.0"
