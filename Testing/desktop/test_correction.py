import numpy as np
import slicer

from adaptreg.files.images import open_image
from adaptreg.files.points import read_point_pairs
from adaptreg.files.structures import read_structures
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.volume import Volume
from slicer_host.staging import FLIP, draw, mask_of, put_under, same_points, through, visible_contours, voxels_mm


def erase_one_voxel(contours, name):
    mask = mask_of(contours, name)
    values = mask.values.copy()
    values[tuple(np.argwhere(values)[0])] = False
    draw(contours, name, Volume(values, mask.grid))
    return voxels_mm(Volume(values, mask.grid))


def add_pair(screen, *clicks_mm):
    screen.click("pairButton")
    for click in clicks_mm:
        screen.click_in_view(FLIP[:3, :3] @ click)


def sent_contours(replay):
    found = read_structures(replay.given("--corrected-contours"), open_image(replay.given("--fixed")), [])
    return {structure.name: voxels_mm(structure.mask) for structure in found}


def test_edit_opens_the_segment_editor_on_that_structure_without_harming_others(app, registered, loaded):
    assert not registered.usable("editButton")
    registered.click_row("structuresTable", "Parotid_L")
    registered.click("editButton")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert app.selected == "SegmentEditor"
    assert editor.GetSourceVolumeNode() is loaded[0]
    assert (
        editor.GetSegmentationNode().GetSegmentation().GetSegment(editor.GetSelectedSegmentID()).GetName()
        == "Parotid_L"
    )
    assert editor.GetOverwriteMode() == editor.OverwriteNone


def test_only_edited_contours_guide_and_the_earlier_result_is_kept(app, registered, replay):
    screen, first = registered, registered.state.result
    assert not screen.usable("refineButton")
    app.select("SegmentEditor")
    drawn = erase_one_voxel(first.part("contours"), "GTV")
    draw(first.part("contours"), "My own", mask_of(first.part("contours"), "Brainstem"))
    first.part("contours").GetSegmentation().GetNthSegment(0).SetName("GTV, checked")
    app.select("PatchRegNet")
    assert ["GTV, checked", "Edited"] in [row[:2] for row in screen.rows("structuresTable")]
    screen.click("refineButton")
    assert list(sent_contours(replay)) == ["GTV"]
    assert same_points(sent_contours(replay)["GTV"], drawn)
    second = screen.state.result
    assert mask_of(second.part("contours"), "My own").values.any()
    assert screen["resultBox"].currentText() == "Result 2: refined by GTV"

    drawn = erase_one_voxel(second.part("contours"), "Parotid_L")
    app.run_events()
    screen.click("refineButton")
    assert set(sent_contours(replay)) == {"GTV", "Parotid_L"}, "the first correction still holds"
    assert same_points(sent_contours(replay)["Parotid_L"], drawn)
    assert same_points(sent_contours(replay)["GTV"], voxels_mm(mask_of(second.part("contours"), "GTV, checked")))
    assert mask_of(screen.state.result.part("contours"), "My own").values.any()
    screen.pick("resultBox", "Result 1")
    assert visible_contours() == [first.part("contours")]


def test_a_point_pair_is_a_click_in_each_scan(app, screen, loaded, replay):
    to_world = put_under([loaded[0]], rigid_matrix((0, 20, 0), (5, 60, -7)))
    screen.click("registerButton")
    transform, layers = screen.state.result.part("transform"), app.core.slices["Red"].GetSliceCompositeNode()
    in_warped, in_fixed = np.array([[10.0, 5, 20], [14, 2, 21]])
    add_pair(screen)
    assert (screen.text("correctLabel")[:6], layers.GetForegroundOpacity()) == ("1 of 2", 1)
    screen.click_in_view((FLIP @ to_world @ [*in_warped, 1])[:3])
    assert (screen.text("correctLabel")[:6], layers.GetForegroundOpacity()) == ("2 of 2", 0)
    screen.click_in_view((FLIP @ to_world @ [*in_fixed, 1])[:3])
    interaction = app.core.logic.GetInteractionNode()
    assert interaction.GetCurrentInteractionMode() == interaction.ViewTransform
    screen.click("refineButton")
    fixed_mm, moving_mm = read_point_pairs(replay.given("--point-pairs"))
    np.testing.assert_allclose([fixed_mm[0], moving_mm[0]], [in_fixed, through(transform, [in_warped])[0]], atol=1e-3)


def test_half_a_pair_does_not_count_or_shift_the_others(app, registered, replay):
    add_pair(registered, (0, 0, 0))
    app.core.logic.GetInteractionNode().SwitchToViewTransformMode()  # As a right-click does.
    app.run_events()
    assert not registered.usable("refineButton")
    add_pair(registered, (1, 1, 1), (2, 2, 2))
    add_pair(registered, (3, 3, 3), (4, 4, 4))
    registered.state.result.part("pairs").RemoveNthControlPoint(1)
    app.run_events()
    assert registered.text("correctLabel") == "Refine will follow 1 point pair."
    registered.click("refineButton")
    np.testing.assert_allclose(read_point_pairs(replay.given("--point-pairs"))[0], [[4, 4, 4]])
    add_pair(registered, (5, 5, 5), (6, 6, 6))
    registered.click("clearPairsButton")
    assert not registered.usable("refineButton")


def test_a_transform_that_was_inverted_since_is_not_used(registered):
    add_pair(registered, (1, 1, 1), (2, 2, 2))
    registered.state.result.part("transform").Inverse()
    for button in ("refineButton", "exportButton"):
        registered.click(button)
        assert "Register again" in registered.text("messageLabel")
