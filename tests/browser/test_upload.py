"""A real upload, the download of a result, and its way back."""

import pytest

import lodviz

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser
SLOW = 60_000  # milliseconds; the machine may be busy
MARKUP = "*a* ![](/fetched) <i>b</i>"


def choose(page, field, option):
    page.get_by_role("combobox", name=field).first.click(timeout=SLOW)
    page.get_by_role("option", name=option, exact=True).click(timeout=SLOW)
    page.keyboard.press("Escape")


def test_a_file_is_uploaded_used_on_another_page_and_its_result_reads_back(page, app_url, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    table = f"{MARKUP};word;v\r\nq;x;1,5\r\np;y;3\r\nq;z;5\r\n"
    page.goto(f"{app_url}/Build")
    choose(page, "Build from", "A file of your own")
    file = {"name": "steps.csv", "mimeType": "text/csv", "buffer": table.encode("utf-8-sig")}
    page.locator("input[type=file]").set_input_files(file, timeout=SLOW)
    expect(page.locator(".lodviz-column").first).to_contain_text(MARKUP, timeout=SLOW)
    choose(page, "Role of a", "Id")
    expect(page.get_by_role("button", name="2 sequences, 3 × 1")).to_be_visible(timeout=SLOW)
    expect(page.locator(".lodviz-column.unused")).to_have_text("wordxyz")

    page.get_by_test_id("stSidebar").get_by_role("link", name="Row convolution").click()
    page.locator('[data-cell^="grad_x"]').first.wait_for(timeout=SLOW)
    page.get_by_role("button", name="Share", exact=True).click()
    with page.expect_download(timeout=SLOW) as download:
        page.get_by_role("button", name="Results (CSV)").click(timeout=SLOW)
    download.value.save_as(tmp_path / "results.csv")
    assert lodviz.read(tmp_path / "results.csv", columns="out").tolist() == [[[51.5], [5]], [[3]]]
    assert not any(url.endswith("/fetched") for url in requests)
