"""Each way in has a sample that works with the defaults, as its tutorial says."""

from browsing import open_page, press, sees, settle

from solvi_workbench.data import tickets


def pick(page, sample):
    page.get_by_text(sample, exact=True).click()
    settle(page)


def share_alone(page, workspace, sample):
    open_page(page, "Decide")
    pick(page, sample)
    press(page, "Decide 200 rows")
    sees(page, "Review the rest")
    return workspace.status(workspace.systems()[0]).routes["s1"] / 200


def test_a_models_predictions(serve, visit, workspace):
    page = visit(f"{serve().url}/build?way=model")
    pick(page, "Ticket predictions")
    sees(page, "It is right in 87.0% of 4,000 examples.")
    press(page, "Build", exact=True)
    sees(page, "Promise in force")
    assert 0.45 < share_alone(page, workspace, "New ticket predictions") < 0.7


def test_no_labels_yet(serve, visit, workspace):
    page = visit(f"{serve().url}/build?way=unlabelled")
    pick(page, "Raw tickets")
    press(page, "Start labelling")
    sees(page, "30 in the queue now")
    job = workspace.labelling("Raw tickets sample")
    while not job.advance().done:
        for claim in workspace.reviews.claim("Ann", 100):
            workspace.reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]), new_label=True)
    assert job.status().by_machine > 300
    press(page, "Go live")
    sees(page, "Promise in force")
    assert share_alone(page, workspace, "New raw tickets") > 0.3
