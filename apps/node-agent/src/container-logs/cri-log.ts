import { read } from 'node:fs';
import { promisify } from 'node:util';

// Each line of a container's log file is `<time> <stream> <tag> <content>`. The tag `P` marks a partial line, whose
// newline the container did not print.

/** Longer than any line, since containerd splits output into lines of 16 KiB. */
const BLOCK_BYTES = 2 ** 18;
const [NEWLINE, SPACE, PARTIAL] = [0x0a, 0x20, 0x50];

export interface Block {
  output: Buffer;
  /** The position in the file after the block's last whole line. */
  end: number;
}

/** Yields the output in a range of a log file, last block first. A line that is still being written is left out. */
export async function* readBackwards(descriptor: number, start: number, end: number): AsyncGenerator<Block> {
  while (end > start) {
    const from = Math.max(start, end - BLOCK_BYTES);
    const { buffer, bytesRead } = await promisify(read)(
      descriptor,
      Buffer.alloc(end - from),
      0,
      end - from,
      from,
    );
    const lines = buffer.subarray(0, buffer.subarray(0, bytesRead).lastIndexOf(NEWLINE) + 1);
    // Unless the block begins the range, its first line begins in the block before it.
    const first = from === start ? 0 : lines.indexOf(NEWLINE) + 1;
    yield { output: outputOf(lines.subarray(first)), end: from + lines.length };
    end = from + first < end ? from + first : from;
  }
}

function outputOf(lines: Buffer): Buffer {
  const output = Buffer.alloc(lines.length);
  let length = 0;
  for (let at = 0; at < lines.length;) {
    const newline = lines.indexOf(NEWLINE, at);
    const tag = lines.indexOf(SPACE, lines.indexOf(SPACE, at) + 1) + 1;
    const content = lines.indexOf(SPACE, tag) + 1;
    if (at < tag && tag < content && content <= newline)
      length += lines.copy(output, length, content, lines[tag] === PARTIAL ? newline : newline + 1);
    at = newline + 1;
  }
  return Buffer.from(output.subarray(0, length));
}
