"""The browser, the tab and the models that the page's tests share."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from browsing import WIDTH, Tab, fit_file, sales


@pytest.fixture(scope="package")
def browser(request):
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if request.config.getoption("--require-browser") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-smooth-scrolling"])


@pytest.fixture(scope="package")
def window(browser):
    return browser.new_context(viewport={"width": WIDTH, "height": 800})


@pytest.fixture(scope="package")
def shared(window, service):
    return Tab(window.new_page(), service)


@pytest.fixture
def tab(shared):
    shared.page.bring_to_front()
    yield shared
    try:
        shared.check()
    finally:
        shared.afresh()


@pytest.fixture(scope="package")
def stored(service, tiny):
    return service.fit(tiny | {"name": "stored for the page"})


@pytest.fixture(scope="package")
def stores(service):
    """A panel that no test changes."""
    return fit_file(service, sales(), name="stores", id_column=["store", "item"], column="sold", inputs="price")
