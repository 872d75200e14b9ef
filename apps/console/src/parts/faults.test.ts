import { expect, it } from '@jest/globals';
import { FieldError, faultsOf } from './faults';

const FIELDS = [
  { name: 'grant', label: 'Grant', sentAs: 'name' },
  { name: 'key', label: 'Key', sentAs: 'key' },
  { name: 'cpu', label: 'Spare CPU', sentAs: 'cpu' },
];

it.each([
  ['name must be short.', [{ field: 'grant', text: '“Grant” must be short.' }]],
  ['The name must be short.', [{ field: 'grant', text: '“Grant” must be short.' }]],
  [
    'spare.cpu must be 0.5; entries.0.key must be a; or b.',
    [
      { field: 'key', text: '“Key” must be a; or b.' },
      { field: 'cpu', text: '“Spare CPU” must be 0.5.' },
    ],
  ],
  ['monkey must be absent.', [{ text: 'monkey must be absent.' }]],
  ['Try again; it failed.', [{ text: 'Try again; it failed.' }]],
])('words "%s" by the labels', (message, faults) => {
  expect(faultsOf(new Error(message), FIELDS)).toEqual(faults);
});

it('marks the field that an error blames', () => {
  expect(faultsOf(new FieldError('key', 'It is taken.'), FIELDS)).toEqual([
    { field: 'key', text: 'It is taken.' },
  ]);
});
