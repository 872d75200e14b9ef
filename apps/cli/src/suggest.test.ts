import { expect, it } from '@jest/globals';
import { didYouMean } from './suggest';

it.each([
  ['dve', '\n(Did you mean dev?)'],
  ['stagign', '\n(Did you mean staging?)'],
  ['stgng', '\n(Did you mean staging?)'],
  ['dev', ''],
  ['web', ''],
])('suggests for %s: %j', (word, hint) => {
  expect(didYouMean(word, ['dev', 'staging'])).toBe(hint);
});
