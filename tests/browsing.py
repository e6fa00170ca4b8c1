"""What a visitor does on the pages."""

import re
from contextlib import suppress

from playwright.sync_api import Error as PlaywrightError, TimeoutError as PlaywrightTimeout, expect

ATTEMPTS = 10  # A scroll or a redraw closes a list of options, so it is opened again until the click lands.


def settle(page):
    """Waits for the run that the last action asked for. A busy server may not even have begun it."""
    page.wait_for_timeout(250)  # a widget gathers changes before it asks
    with suppress(PlaywrightError):  # The page may be loading anew.
        page.evaluate("rerunsFinished()")
    expect(page.locator("[data-testid=stApp]")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-testid=stException]")).to_have_count(0)


def open_page(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.locator(".sv h1")).to_have_text(title)
    settle(page)


def press(page, name, **options):
    page.get_by_role("button", name=name, **options).locator("visible=true").first.click()
    settle(page)


def choose(page, label, option, place=0):
    box = page.get_by_role("combobox", name=label).locator("visible=true").nth(place)
    box.wait_for()
    expect(page.locator("details[style*=height]")).to_have_count(0)  # an expander that is still opening
    box.evaluate("box => box.scrollIntoView({block: 'center'})")  # a scroll closes the list
    page.wait_for_timeout(100)
    wanted = page.get_by_role("option", name=option, exact=True).last
    for left in reversed(range(ATTEMPTS)):
        box.click()
        box.fill(option)
        try:
            wanted.wait_for(timeout=3_000)
            wanted.click(timeout=10_000)
            break
        except PlaywrightTimeout:
            if not left:
                raise
    settle(page)


def choose_last(page, label):
    """Returns all the options."""
    box, options = page.get_by_role("combobox", name=label), page.get_by_role("option")
    for left in reversed(range(ATTEMPTS)):
        box.click()
        try:
            options.last.wait_for(timeout=3_000)
            offered = options.all_inner_texts()
            options.last.click(timeout=3_000)
            return offered
        except PlaywrightTimeout:
            if not left:
                raise
    return []


def type_in(page, label, text, place=0):
    box = page.get_by_role("textbox", name=label).locator("visible=true").nth(place)
    box.fill(text)
    box.press("Tab")
    settle(page)


def upload(page, path):
    page.get_by_test_id("stFileUploader").locator("visible=true").locator("input[type=file]").set_input_files(path)
    settle(page)


def download(page, name, path):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).locator("visible=true").first.click()
    started.value.save_as(path)
    return path


def sees(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def shown_item(page):
    desk = page.locator("[data-ref=work]")
    expect(desk).to_be_visible()
    return desk.get_attribute("data-item")


def key(page, name):
    """Press a key as someone who has read the case first."""
    page.wait_for_timeout(300)
    page.keyboard.press(name)


def go_to(page, address, tab=None):
    """Follow an address without loading the app again."""
    page.evaluate(
        "address => { history.pushState({}, '', address); dispatchEvent(new PopStateEvent('popstate')) }", f"/{address}"
    )
    expect(page).to_have_title(re.compile(address[:4] or "Overview", re.IGNORECASE))
    settle(page)
    if tab:
        open_tab(page, tab)
        settle(page)


def open_tab(page, name):
    """A tab that is out of sight lies under Settings."""
    tab = page.get_by_role("tab", name=name, include_hidden=True)
    tab.wait_for(state="attached")
    if not tab.is_visible():
        page.get_by_role("tab", name="Settings").click()
    tab.click()
