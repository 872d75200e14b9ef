import { randomBytes } from 'node:crypto';

export function randomId(): string {
  return randomBytes(10).toString('hex');
}
