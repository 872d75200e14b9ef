import { expect, it } from '@jest/globals';
import { EbbtideError } from './errors';

it.each([{ code: ['conflict'] }, { code: { toString: 0 } }])(
  "uses the fallback for a peer's error with the invalid code %j",
  ({ code }) => {
    const fallback = { code: 'internal', message: 'Unknown.' } as const;
    expect(EbbtideError.from({ code, message: 'No.' }, fallback).toJSON()).toEqual(fallback);
  },
);

it("keeps the code and message of a peer's valid error", () => {
  const body = { code: 'conflict', message: 'No.' };
  expect(EbbtideError.from(body, { code: 'internal', message: 'Unknown.' }).toJSON()).toEqual(body);
});
