// Removes from a program or library what a guest never reads. What is removed becomes zeros, so nothing else moves.

/** The start of a 64-bit, little-endian ELF file. */
const ELF = Buffer.from('\x7fELF\x02\x01', 'latin1');
/** In the header of ICU's data, the name of the format that packs many items, and the four bytes that mark such a header. */
const ICU_PACKAGE = { name: 'CmnD', nameAt: 12, magic: 0x001427da };
/** Legacy character sets, word lists, transliterations, and every language but English. ICU falls back on its root. */
const UNUSED_ICU_ITEM = /\.(cnv|dict)$|\/(translit|rbnf)\/|\/(?!en(_US)?\.|res_index)[a-z]{2,3}(_\w+)?\.res$/;

/** Changes `file` in place, and returns the part of it to keep. Any other kind of file is returned whole. */
export function slim(file: Buffer): Buffer {
  if (!file.subarray(0, ELF.length).equals(ELF)) return file;
  for (let at = -1; (at = file.indexOf(ICU_PACKAGE.name, at + 1)) >= 0;)
    dropUnusedIcuItems(file.subarray(Math.max(0, at - ICU_PACKAGE.nameAt)));
  return withOnlySegments(file);
}

/** The loader reads only segments. Symbol tables and debugging information are outside them. */
function withOnlySegments(file: Buffer): Buffer {
  const long = (at: number): number => Number(file.readBigUInt64LE(at));
  const [table, entrySize, count] = [long(0x20), file.readUInt16LE(0x36), file.readUInt16LE(0x38)];
  const segments = Array.from({ length: count }, (_, index) => {
    const entry = table + index * entrySize;
    return { start: long(entry + 0x08), length: long(entry + 0x20) };
  });
  const headers = [
    { start: 0, length: 0x40 },
    { start: table, length: count * entrySize },
  ];
  let end = 0;
  for (const { start, length } of [...headers, ...segments].sort((a, b) => a.start - b.start)) {
    if (start > end) file.fill(0, end, Math.min(start, file.length));
    end = Math.max(end, start + length);
  }
  // These fields of the header locate the table of sections.
  return file.fill(0, 0x28, 0x30).fill(0, 0x3c, 0x40).subarray(0, end);
}

/** Does nothing unless `data` starts with a package of ICU's. Its table of contents has a name and a place for each item. */
function dropUnusedIcuItems(data: Buffer): void {
  if (data.readUInt32LE(2) !== ICU_PACKAGE.magic) return;
  const contents = data.subarray(data.readUInt16LE(0));
  const items = Array.from({ length: contents.readUInt32LE(0) }, (_, index) => ({
    name: contents.readUInt32LE(4 + 8 * index),
    start: contents.readUInt32LE(8 + 8 * index),
  }));
  let kept = 0;
  for (const [index, { name, start }] of items.entries()) {
    // The last item stays, because nothing says where it ends.
    const end = items[index + 1]?.start;
    if (end && UNUSED_ICU_ITEM.test(contents.toString('latin1', name, contents.indexOf(0, name)))) {
      contents.fill(0, start, end);
    } else {
      contents.writeUInt32LE(name, 4 + 8 * kept);
      contents.writeUInt32LE(start, 8 + 8 * kept++);
    }
  }
  contents.writeUInt32LE(kept, 0);
}
