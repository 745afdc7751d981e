from PySide6.QtCore import Qt

from adaptreg.propagation.rules import Rule, read_rules, write_rules


def set_rule(screen, structure, action):
    screen.unfold("rules")
    screen.click_row("rulesTable", structure)
    screen.pick("actionBox", action)


def test_rules_are_edited_saved_and_sent_as_the_commands_own_file(app, screen, replay, tmp_path):
    set_rule(screen, "Bone_Mandible", "Carry rigidly")
    set_rule(screen, "Brainstem", "Skip")
    set_rule(screen, "Parotid_L", "Rebuild")
    screen.pick("sourceBox", "GTV")
    screen.pick("operationBox", "minus")
    screen["othersList"].findItems("SpinalCord", Qt.MatchExactly)[0].setSelected(True)
    screen["marginBox"].setValue(5)
    set_rule(screen, "Brainstem", "Deform")
    wanted = (Rule("Bone_Mandible", "rigid"), Rule("Parotid_L", "rebuild", ("GTV", "SpinalCord"), "difference", 5))
    assert dict(screen.rows("rulesTable"))["Parotid_L"] == "Rebuild: GTV minus SpinalCord, grown by 5 mm"
    assert screen.text("rulesSection") == "Structure rules: 2 not deformed"
    screen.click("saveRulesButton", [tmp_path / "neck.json"])
    screen.click("registerButton")
    assert read_rules(tmp_path / "neck.json") == read_rules(replay.given("--rules")) == wanted
    set_rule(screen, "GTV", "Skip")
    assert "other inputs, rules or settings" in screen.text("obstacleLabel")


def test_a_couch_never_deforms_and_names_stay_text(app, screen, loaded):
    segmentation = loaded[2].GetSegmentation()
    segmentation.GetNthSegment(0).SetName("CouchSurface")
    segmentation.GetNthSegment(1).SetName("<b>Mask</b>")
    segmentation.GetNthSegment(1).SetTag("RTROIInterpretedType", "FIXATION")
    app.run_events()
    set_rule(screen, "CouchSurface", "Deform")
    assert screen.rows("rulesTable")[:2] == [["CouchSurface", "Carry rigidly"], ["<b>Mask</b>", "Carry rigidly"]]
    assert "&lt;b&gt;" in screen["rulesTable"].item(1, 0).toolTip()


def test_loaded_rules_that_cannot_be_followed_say_why_and_can_be_put_right(screen, tmp_path):
    write_rules(tmp_path / "other.json", [Rule("PTV", "rebuild", ("CTV",), margin_mm=3), Rule("gtv", "rigid")])
    screen.unfold("rules")
    screen.click("loadRulesButton", [tmp_path / "other.json"])
    assert not screen.usable("registerButton")
    assert "'CTV', but no structure has that name" in screen.text("obstacleLabel")
    screen.click_row("rulesTable", "PTV")
    screen.pick("sourceBox", "GTV")
    assert dict(screen.rows("rulesTable"))["PTV"] == "Rebuild: GTV, grown by 3 mm"
    assert screen.usable("registerButton")
    set_rule(screen, "GTV", "Skip")
    assert dict(screen.rows("rulesTable"))["GTV"] == "Skip"


def test_a_bad_rules_file_is_named_and_changes_nothing(screen, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    set_rule(screen, "GTV", "Skip")
    screen.click("loadRulesButton", [tmp_path / "bad.json"])
    assert "bad.json: line 1: not valid JSON" in screen.text("messageLabel")
    assert screen.state.options.rules == (Rule("GTV", "skip"),)
