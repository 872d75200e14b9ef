import { readSession, StackFolder, type StackSession } from '@ebbtide/local-stack';

export function defaultSession(): StackSession | undefined {
  return readSession(new StackFolder());
}
