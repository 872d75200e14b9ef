import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { fuzz, mutatedBytes, mutatedText } from '#fuzz';
import { parseEnvFile } from './env-file';

const text = fc.string({ unit: fc.constantFrom(...'ab #=$\\"\'\t\r\né\u2028😀') });
const quoted = (value: string) => `"${value.replace(/["\\]/g, '\\$&').replaceAll('\r', '\\r')}"`;
const written = fc.oneof(
  text.map((value) => [value, quoted(value)]),
  text.map((value) => value.replace(/['\r]/g, '')).map((value) => [value, `'${value}'`]),
  text.map((value) => value.replace(/["'#\r\n]/g, '').trim()).map((value) => [value, value]),
);
const comment = fc.oneof(
  fc.constant(''),
  text.map((note) => ` #${note.replace(/[\r\n]/g, '')}`),
);
const files = fc
  .array(fc.tuple(fc.constantFrom('', ' ', 'export '), written, comment), { minLength: 1, maxLength: 4 })
  .map((lines) => ({
    values: lines.map(([, [value]], index) => [`K${index}`, value]),
    content: lines.map(([start, [, value], note], index) => `${start}K${index}=${value}${note}\n`).join(''),
  }));
const encodings = fc.constantFrom<(content: string) => Buffer>(
  (content) => Buffer.from(content),
  (content) => Buffer.from(`\uFEFF${content.replaceAll('\n', '\r\n')}`),
  (content) => Buffer.from(`\uFEFF${content}`, 'utf16le'),
  (content) => Buffer.from(`\uFEFF${content}`, 'utf16le').swap16(),
);

fuzz(
  'an env file gives back its values, in any quotes and encoding',
  fc.tuple(files, encodings),
  ([{ values, content }, encode]) => {
    expect([...parseEnvFile(encode(content), 'it')]).toEqual(values);
  },
);

fuzz(
  'a mutated env file is refused without being quoted, or gives values that can be written again',
  fc.oneof(
    mutatedText(
      files.map(({ content }) => content),
      ['export ', ' #'],
    ).map((content) => Buffer.from(content)),
    mutatedBytes(fc.tuple(files, encodings).map(([{ content }, encode]) => encode(content))),
  ),
  (bytes) => {
    let values;
    try {
      values = [...parseEnvFile(bytes, 'it')];
    } catch (error) {
      return expect(String(error)).toMatch(/^Error: (Line \d+ of )?it (must|gives|goes|has) [-\w ,.=]+$/);
    }
    const again = values.map(([key, value]) => `${key}=${quoted(value)}\n`).join('');
    expect([...parseEnvFile(Buffer.from(again), 'it')]).toEqual(values);
  },
);
