/** The most that one block holds. A browser lays out a block of this size within one frame. */
export const BLOCK = { lines: 500, characters: 8_192 };
/** A guess, for the height of a block that has not been laid out yet. */
const COLUMNS = 130;

export interface Block {
  text: string;
  /** About how many rows it takes on a screen. */
  rows: number;
}

/** Cuts text into blocks that end with a line. Only a line that is longer than a block is cut. */
export function blocksOf(text: string): Block[] {
  const blocks: Block[] = [];
  for (let start = 0; start < text.length;) {
    const block = firstBlockOf(text.slice(start, start + BLOCK.characters));
    blocks.push(block);
    start += block.text.length;
  }
  return blocks;
}

function firstBlockOf(text: string): Block {
  let [end, rows] = [0, 0];
  for (let lines = 0; lines < BLOCK.lines; lines++) {
    const next = text.indexOf('\n', end) + 1;
    if (next === 0) break;
    rows += Math.ceil((next - end) / COLUMNS);
    end = next;
  }
  if (end > 0) return { text: text.slice(0, end), rows };
  // The two halves of a surrogate pair stay together.
  const whole = text.length === BLOCK.characters ? text.replace(/[\ud800-\udbff]$/, '') : text;
  return { text: whole, rows: Math.ceil(whole.length / COLUMNS) };
}
