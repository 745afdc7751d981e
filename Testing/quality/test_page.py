from adaptreg.quality.page import badge, number, page, table, tag


def test_text_stays_text_in_cells_attributes_titles_and_the_printed_footer():
    text = '</style></title><b x="1">'
    written = page(text, table([text], [[text]]), tag("p", title=text), subtitle=text, footer=text)
    assert "<b " not in written
    assert written.count("</style>") == written.count("</title>") == 1


def test_what_was_not_measured_shows_as_neither_a_pass_nor_a_zero():
    assert "Not measured" in badge(None)
    assert "pass" not in badge(None).lower()
    assert "0" not in number(None)
