// Shows any number of rows by building only those near the screen. Empty space stands for the rest, so the scroll
// bar is to scale and any part of it can be reached at once.

class Scroller {
  // The rows that are built at a time, and how many may stay once they are far off the screen.
  static #BATCH = 10;
  static #KEPT = 80;
  // What a row is taken to need before it is built, and the tallest page that every browser lays out. In pixels.
  static #USUAL_HEIGHT = 130;
  static #TALLEST = 8_000_000;

  #viewport = byId("list");
  #items = byId("rows");
  #rows = [];
  // The position of the first row that is built, and the height of the space above it.
  #first = 0;
  #above = 0;

  constructor() {
    this.#viewport.addEventListener("scroll", () => this.#update());
    this.#items.addEventListener("focusin", (event) => this.#makeCurrent(event.target.closest("li")));
    let width = 0;
    new ResizeObserver(() => {
      if (this.#viewport.clientWidth === 0) return;
      if (width !== this.#viewport.clientWidth) this.items.forEach((item) => redrawBody(item));
      width = this.#viewport.clientWidth;
      this.#update();
    }).observe(this.#viewport);
  }

  get items() {
    return [...this.#items.children];
  }

  // The row that keys act on.
  get current() {
    return this.#items.querySelector('li[tabindex="0"]');
  }

  show(rows) {
    this.#rows = rows;
    this.#keepingFocus(() => {
      this.#restartAt(0, 0);
      this.#fill();
    });
  }

  // Goes back to the current row, or to one on the screen if the user has scrolled away from it.
  focus() {
    this.#update();
    const item = this.#isOnScreen(this.current) ? this.current : this.#firstOnScreen();
    (item ?? this.#viewport).focus({ preventScroll: true });
  }

  // Moves the focus by so many rows, and stops at either end.
  moveBy(distance) {
    if (!this.current) return;
    const from = this.#first + this.items.indexOf(this.current);
    const position = Math.max(0, Math.min(from + distance, this.#rows.length - 1));
    if (position < this.#first || position >= this.#end) this.#restartAt(position, position * this.#guess);
    const item = this.#items.children[position - this.#first];
    item.focus({ preventScroll: true });
    this.#fill();
    item.scrollIntoView({ block: item.offsetHeight > this.#viewport.clientHeight ? "start" : "nearest" });
    this.#fill();
  }

  get rowsOnScreen() {
    return this.items.filter((item) => this.#isOnScreen(item)).length;
  }

  get #end() {
    return this.#first + this.#items.childElementCount;
  }

  get #guess() {
    return Math.min(Scroller.#USUAL_HEIGHT, Scroller.#TALLEST / Math.max(this.#rows.length, 1));
  }

  #isOnScreen(item) {
    const screen = this.#viewport.getBoundingClientRect();
    const box = item?.getBoundingClientRect();
    return box !== undefined && box.bottom > screen.top + 1 && box.top < screen.bottom - 1;
  }

  #firstOnScreen() {
    return this.items.find((item) => this.#isOnScreen(item)) ?? this.#items.firstElementChild;
  }

  #makeCurrent(item) {
    if (this.current) setTabStops(this.current, false);
    if (item) setTabStops(item, true);
  }

  // If `change` removes the row that has the focus, one on the screen takes it.
  #keepingFocus(change) {
    const hadFocus = this.#viewport.contains(document.activeElement);
    change();
    if (!this.current) this.#makeCurrent(this.#firstOnScreen());
    if (hadFocus && !this.#items.contains(document.activeElement)) {
      (this.current ?? this.#viewport).focus({ preventScroll: true });
    }
  }

  #build(start, end) {
    const layout = screenLayout();
    return this.#rows.slice(start, end).map((row, index) => {
      const place = { "aria-posinset": start + index + 1, "aria-setsize": this.#rows.length };
      return filled(drawRow(row, layout), place, []);
    });
  }

  // Sizes the two spaces, and scrolls to `top`. A browser moves the scroll position while a page is too short for it.
  #place(top) {
    byId("above").style.height = `${this.#above}px`;
    byId("below").style.height = `${(this.#rows.length - this.#end) * this.#guess}px`;
    if (Math.abs(this.#viewport.scrollTop - top) >= 1) this.#viewport.scrollTop = top;
  }

  // Starts anew with the row at `position` on the top of the screen, which is `top` pixels down the page.
  #restartAt(position, top) {
    this.#first = position;
    this.#above = position === 0 ? 0 : top;
    this.#items.replaceChildren(...this.#build(position, position + Scroller.#BATCH));
    this.#place(this.#above);
  }

  #update() {
    if (this.#viewport.clientHeight === 0) return;
    this.#keepingFocus(() => {
      this.#followJump();
      this.#fill();
    });
  }

  // After a drag of the scroll bar the screen may be far out in one of the spaces.
  #followJump() {
    const { scrollTop, clientHeight, scrollHeight } = this.#viewport;
    const bottom = this.#above + this.#items.offsetHeight;
    const last = this.#rows.length - 1;
    if (this.#end <= last && scrollTop + clientHeight >= scrollHeight - 1) {
      this.#restartAt(last, scrollTop);
      this.#fill();
      this.#viewport.scrollTop = this.#viewport.scrollHeight;
    } else if (this.#first > 0 && (scrollTop === 0 || scrollTop + 2 * clientHeight < this.#above)) {
      this.#restartAt(Math.floor((this.#first * scrollTop) / this.#above), scrollTop);
    } else if (scrollTop > bottom + clientHeight) {
      this.#restartAt(Math.min(last, this.#end + Math.floor((scrollTop - bottom) / this.#guess)), scrollTop);
    }
  }

  // Builds a screen's worth on both sides of the screen, and drops what is far away. Nothing on the screen moves.
  #fill() {
    let top = this.#viewport.scrollTop;
    const screen = this.#viewport.clientHeight;
    const height = () => this.#items.getBoundingClientRect().height;
    const atTheTop = (change) => {
      const before = height();
      change();
      this.#above -= height() - before;
    };
    if (screen === 0) return;

    while (this.#end < this.#rows.length && this.#above + height() < top + 2 * screen) {
      this.#items.append(...this.#build(this.#end, this.#end + Scroller.#BATCH));
    }
    while (this.#first > 0 && this.#above > top - screen) {
      const start = Math.max(0, this.#first - Scroller.#BATCH);
      atTheTop(() => this.#items.prepend(...this.#build(start, this.#first)));
      this.#first = start;
    }
    while (this.#items.childElementCount > Scroller.#KEPT) {
      const { firstElementChild: highest, lastElementChild: lowest } = this.#items;
      if (this.#above + highest.offsetHeight < top - 2 * screen) {
        atTheTop(() => highest.remove());
        this.#first++;
      } else if (this.#above + height() - lowest.offsetHeight > top + 3 * screen) {
        lowest.remove();
      } else {
        break;
      }
    }

    // Rows are seldom as tall as was guessed. The space is put right only when it must be, as that ends a smooth scroll.
    const fair = this.#first * this.#guess;
    if (this.#first === 0 || this.#above < fair / 2) {
      top += fair - this.#above;
      this.#above = fair;
    }
    this.#place(top);
  }
}

const scroller = new Scroller();

