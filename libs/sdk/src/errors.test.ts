import { expect, it } from '@jest/globals';
import { EbbtideError } from './errors';

it.each([{ code: ['conflict'] }, { code: { toString: 0 } }])(
  "takes a peer's %j for none of ours",
  ({ code }) => {
    const fallback = { code: 'internal', message: 'Unknown.' } as const;
    expect(EbbtideError.from({ code, message: 'No.' }, fallback).toJSON()).toEqual(fallback);
  },
);
