// The page as a whole: the keyboard, scrolling, a narrow window, paper, its terms, odd names and a very long list.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, example, exportLines, formulas, mangrove, press, range, rowOf, searchBox, settle, status, visit, write, writeTable } from "./harness.js";

// The formula of the row that has the focus, if that row is on the screen.
const focusedRow = (page) =>
  page.evaluate(() => {
    const row = document.activeElement.closest("li");
    const screen = document.getElementById("list").getBoundingClientRect();
    const box = row?.getBoundingClientRect();
    return box && box.bottom > screen.top && box.top < screen.bottom ? row.querySelector("code").textContent : null;
  });

// The numbers of the rows on the screen. It fails if any of the screen is bare.
async function rowsOnScreen(page) {
  await settle(page);
  const { numbers, isCovered } = await page.evaluate(() => {
    const screen = document.getElementById("list").getBoundingClientRect();
    const boxes = [...document.querySelectorAll("#rows li")].map((row) => [row.ariaPosInSet, row.getBoundingClientRect()]);
    const shown = boxes.filter(([, box]) => box.bottom > screen.top + 1 && box.top < screen.bottom - 1);
    const isCovered = shown[0]?.[1].top <= screen.top + 1 && shown.at(-1)[1].bottom >= screen.bottom - 1;
    return { numbers: shown.map(([number]) => Number(number)), isCovered };
  });
  assert.ok(isCovered, `only rows ${numbers} are on the screen`);
  return numbers;
}

// A page of `count` rows. Every fifth is a family with more lanes than are shown at first.
function longPage(name, count) {
  const members = range(9).map((index) => `m${index}`);
  writeTable("steady.csv", 20, { n: (at) => at, ...Object.fromEntries(members.map((member) => [member, () => 2])) });
  const line = (index) => (index % 5 === 1 ? `n < ${100 + index} |=> stable(${members.join(", ")})` : `n < ${100 + index}`);
  return exportLines(name, range(count).map(line), "--trace", "steady.csv");
}

test("the keyboard starts in the list, reaches its ends, and reviews", () =>
  visit(longPage("keys", 500), async (page) => {
    const after = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      return focusedRow(page);
    };
    assert.equal(await after(), "n < 100");
    assert.equal(await after("End"), "n < 599");
    assert.equal((await rowsOnScreen(page)).at(-1), 500);
    assert.equal(await after("ArrowDown", "ArrowUp", "k"), "n < 597");
    assert.equal(await after("Home"), "n < 100");
    assert.match(await after("ArrowDown", "o"), /^n < 101/);
    assert.equal(await page.locator("li:focus-within .lane").count(), 10);
    await after("x", "j", "w", "j", "x", "u");
    assert.deepEqual(await page.locator("#saving span").allTextContents(), ["499 of 500 lines ticked", "1 waived here"]);
    assert.ok(Number((await after("PageDown")).match(/\d+/)) > 104);

    // Tab passes through the controls of one row, and then leaves the list.
    assert.equal(await after("End", "Home", "Tab", "Tab"), "n < 100");
    await after("Tab");
    assert.equal(await page.locator("nav :focus").count(), 1);
    assert.equal(await after("Escape"), "n < 100");

    await after("/");
    await page.keyboard.type("n < 333");
    assert.equal(await after("Enter"), "n < 333");
    await page.getByRole("button", { name: "Skip to the list" }).focus();
    assert.equal(await after("Enter"), "n < 333");
  }));

test("the focus is never lost", () =>
  visit(longPage("focus", 500), async (page) => {
    const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);
    await page.getByRole("button", { name: "Show all 10 lanes" }).first().press("Enter");
    assert.equal(await focused(), "Show fewer lanes");
    await page.setViewportSize({ width: 1000, height: 700 });
    await settle(page);
    assert.equal(await focused(), "Show fewer lanes");

    // Its row is dropped once it is far away.
    await page.locator("#list").evaluate((list) => (list.scrollTop = list.scrollHeight / 2));
    await settle(page);
    assert.notEqual(await focusedRow(page), null);

    await searchBox(page).fill("absent");
    await page.keyboard.press("Enter");
    assert.equal(await focused(), "list");
    await page.goBack();
    await settle(page);
    assert.equal(await focusedRow(page), "n < 100");

    await choose(page, "Review", "ticked");
    await page.locator(".chip").press("Enter");
    assert.equal(await focused(), "clear");
    await page.keyboard.press("?");
    assert.equal(await focused(), "terms");
    await page.keyboard.press("Escape");
    assert.equal(await focusedRow(page), "n < 100");
  }));

test("scrolling never stalls and skips no row, down or up, in a tall window too", async () => {
  const name = longPage("scroll", 300);
  for (const height of [800, 4000]) {
    const use = async (page) => {
      for (const [direction, goal] of [[1, 300], [-1, 1]]) {
        if (direction < 0) await page.keyboard.press("Home").then(() => page.keyboard.press("End"));
        const seen = new Set(await rowsOnScreen(page));
        for (let step = 0; step < 300 && !seen.has(goal); step++) {
          await page.locator("#list").evaluate((list, direction) => list.scrollBy(0, 0.9 * direction * list.clientHeight), direction);
          (await rowsOnScreen(page)).forEach((number) => seen.add(number));
        }
        assert.equal(seen.size, 300);
      }
    };
    await visit(name, use, { height });
  }
});

test("at 900 px every control is in reach, and nothing is cut off", async () => {
  mangrove(0, "mine", example("fifo/pass.vcd"), "--clock", "clk", "--reset", "rst", "-o", "narrow.html");
  const use = async (page) => {
    await page.locator("nav").getByRole("button", { name: /^count/ }).click();
    const outside = await page.locator("header button, header select, header input, nav, #rows svg, #rows code").evaluateAll((parts) =>
      parts.filter((part) => part.getBoundingClientRect().right > innerWidth).map((part) => part.outerHTML));
    assert.deepEqual(outside, []);
    const scrollsSideways = (parts) => parts.some((part) => part.scrollWidth > part.clientWidth);
    assert.equal(await page.locator("html, #list, #rows .wide").evaluateAll(scrollsSideways), false);
    assert.ok((await page.locator("#list").boundingBox()).height > 440);
  };
  await visit("narrow.html", use, { width: 900, height: 700 });
});

test("paper gets every matching row with all its lanes, and the terms", () =>
  visit(longPage("paper", 200), async (page) => {
    const sheets = async () => (await page.pdf()).toString("latin1").match(/\/Type \/Page\b/g).length;
    const whole = await sheets();
    await searchBox(page).fill("m8");
    const filtered = await sheets();
    assert.ok(whole > 20 && filtered > 8 && filtered < whole, `${whole} and ${filtered} sheets`);

    await press(page, "Clear filters");
    await page.emulateMedia({ media: "print" });
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    assert.equal(await page.locator("li:visible").count(), 200);
    assert.equal(await page.locator("li:visible .lane").count(), 160 + 40 * 10);
    assert.ok(await page.getByText("Its first violation fails a run.").isVisible());
  }));

test("a printout that is too long for waveforms has every row, and says what it lacks", () =>
  visit(longPage("ream", 2001), async (page) => {
    await page.emulateMedia({ media: "print" });
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    assert.deepEqual([await page.locator("#printed code").count(), await page.locator("#printed svg").count()], [2001, 0]);
    assert.ok(await page.getByText("Waveforms are printed for up to 2,000 rows").isVisible());
  }));

test("the page explains each of its terms, in a list and under the pointer", async () => {
  mangrove(0, "mine", example("fifo/pass.vcd"), "--clock", "clk", "--reset", "rst", "-o", "terms.html");
  await visit("terms.html", async (page) => {
    const row = page.locator("#rows li").first();
    assert.match(await row.getByText(/^evidence/).getAttribute("title"), /chance alone/);
    assert.match(await row.getByText(/^support/).getAttribute("title"), /number of instants/);
    assert.equal(await page.locator(".badge:not([title]), #flags span:not([title])").count(), 0);
    await press(page, "Terms and keys");
    for (const term of ["firm", "tentative", "proved", "assumed", "guard", "instant", "scope", "waived", "a |=> b"]) {
      assert.ok(await page.locator("dt").getByText(term, { exact: true }).isVisible(), term);
    }
  });
});

test("names stay text", async () => {
  const names = ["<script>", "</script><script>alert(1)</script>", "<!--<img src=x onerror=alert(2)>", "{style}{script}{data}"];
  write("<b>.csv", [names.join(","), "2,2,2,2", "3,3,3,3"]);
  mangrove(0, "mine", "<b>.csv", "-t", "nVar0 >= const0", "--keep", "all", "-o", "names.html");
  write("rules.txt", names.map((name) => `\`${name}\` == 2  # <b>`));
  mangrove(1, "check", "<b>.csv", "-i", "rules.txt", "-o", "broken.html");
  for (const [file, relation] of [["names.html", ">="], ["broken.html", "=="]]) {
    await visit(file, async (page) => {
      const expected = names.map((name) => `\`${name}\` ${relation} 2`);
      assert.deepEqual(await formulas(page), expected);
      assert.equal(await page.locator("#traces").textContent(), "<b>.csv");
      assert.equal(await rowOf(page, expected[1]).locator(".name").textContent(), `\`${names[1]}\``);
      await searchBox(page).fill(names[2]);
      assert.deepEqual(await formulas(page), [expected[2]]);
      assert.deepEqual([await page.locator("script").count(), await page.locator("img, b").count()], [2, 0]);
    });
  }
});

test("of 100,000 invariants only those near the screen are built, wherever that is", async (context) => {
  writeTable("many.csv", 100, Object.fromEntries(range(448).map((column) => [`s${column}`, (row) => column + 2 + (row % 7)])));
  mangrove(0, "mine", "many.csv", "-t", "nVar0 < nVar1", "--keep", "all", "-o", "many.html");
  await visit("many.html", async (page) => {
    const opened = await page.evaluate(() => performance.getEntriesByType("navigation")[0].duration);
    assert.equal(await status(page), "100,128 of 100,128");
    await page.keyboard.press("End");
    assert.equal(await focusedRow(page), "s446 < s447");
    for (const share of [0.5, 0.1, 0.9, 1, 0]) {
      await page.locator("#list").evaluate((list, share) => (list.scrollTop = share * list.scrollHeight), share);
      const [number] = await rowsOnScreen(page);
      assert.ok(Math.abs(number - share * 100_128) < 1000, `row ${number} at ${share}`);
      assert.ok((await page.locator("li").count()) <= 100);
    }

    const started = performance.now();
    await searchBox(page).fill("s446 s447");
    context.diagnostic(`opened in ${opened.toFixed()} ms, first search in ${(performance.now() - started).toFixed()} ms`);
    assert.deepEqual(await formulas(page), ["s446 < s447"]);
  });
});
