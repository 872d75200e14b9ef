import { expect, it } from '@jest/globals';
import { BLOCK, blocksOf } from './log-blocks';

it.each([
  ['nothing', '', 0],
  ['a last line with no newline', 'a\nb', 2],
  ['only newlines', '\n'.repeat(2 ** 20), Math.ceil(2 ** 20 / BLOCK.lines)],
  ['one line', 'x'.repeat(2 ** 20), 2 ** 20 / BLOCK.characters],
  ['surrogate pairs at every border', `x${'🌊'.repeat(BLOCK.characters)}`, 3],
])('cuts %s into small blocks, and loses nothing', (_, text, count) => {
  const blocks = blocksOf(text).map((block) => block.text);
  expect(blocks.length).toBe(count);
  expect(blocks.join('') === text).toBe(true);
  expect(blocks.filter((block) => block.length > BLOCK.characters || !block.isWellFormed())).toEqual([]);
});

it('cuts no line that fits a block', () => {
  const line = `${'x'.repeat(199)}\n`;
  const blocks = blocksOf(line.repeat(100));
  expect(blocks.map(({ text, rows }) => [text.length / line.length, rows])).toEqual([
    [40, 80],
    [40, 80],
    [20, 40],
  ]);
});
