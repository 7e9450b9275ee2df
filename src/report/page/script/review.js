// What the reviewer has decided of each line. The browser keeps it, so it outlasts a reload.

const TICKED = "t";
const UNTICKED = "u";
// A waived line stays ticked, as a waiver for a line that is not in the list would match nothing.
const WAIVED = "w";

class Review {
  static #MOST_UNDOS = 100;
  #key = `mangrove-review-${digest}`;
  // A letter for each line.
  #decisions = this.#load();
  #earlier = [];

  onChange = () => {};

  constructor() {
    // Without this, two tabs on one page would each write over the other's decisions.
    addEventListener("storage", ({ key }) => {
      if (key !== this.#key) return;
      this.#decisions = this.#load();
      this.#earlier = [];
      this.onChange();
    });
  }

  of(line) {
    return this.#decisions[line.position];
  }

  // Also true of a line that a file of waivers had waived before the check.
  isWaived(line) {
    return this.of(line) === WAIVED || (this.of(line) === TICKED && verdictOf(line) === "waived");
  }

  count(decision) {
    return this.#decisions.split(decision).length - 1;
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  decide(chosen, decision) {
    const letters = this.#decisions.split("");
    for (const line of chosen) letters[line.position] = decision;
    const decisions = letters.join("");
    if (decisions === this.#decisions) return;
    this.#earlier = [...this.#earlier, this.#decisions].slice(-Review.#MOST_UNDOS);
    this.#save(decisions);
  }

  undo() {
    if (this.canUndo) this.#save(this.#earlier.pop());
  }

  #load() {
    try {
      const saved = localStorage.getItem(this.#key);
      if (saved?.length === lines.length) return saved;
    } catch {
      // A browser that forbids storage has none to load. `#save` tells the reviewer.
    }
    return TICKED.repeat(lines.length);
  }

  #save(decisions) {
    this.#decisions = decisions;
    this.onChange();
    try {
      localStorage.setItem(this.#key, decisions);
    } catch {
      notify("This browser keeps no review. Download it before you leave.");
    }
  }
}

const review = new Review();

