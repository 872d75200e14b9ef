import { expect, it } from '@jest/globals';
import { clock, withLocalTimes } from './format';

it('shows the timestamps in a message as local times, and leaves names and impossible dates alone', () => {
  const time = '2031-03-04T05:06:07.890Z';
  expect(withLocalTimes(`Not before ${time}.`)).toBe(`Not before ${clock(Date.parse(time), true)}.`);
  for (const text of [`app:${time}`, 'At 2031-13-40T05:06:07Z.']) expect(withLocalTimes(text)).toBe(text);
});
