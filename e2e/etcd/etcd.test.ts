import { afterAll, expect, it } from '@jest/globals';
import { etcdAdmin } from '@ebbtide/local-stack';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const etcd = await etcdAdmin(stack.record);
const PREFIX = '/scratch';
const COUNT = 600;

const writeAll = (text: string) =>
  etcd.data.write(
    Array.from({ length: COUNT }, (_, i) => ({
      key: Buffer.from(`${PREFIX}/${i}`),
      value: Buffer.from(text),
    })),
  );

afterAll(() => etcd.erase('scratch', PREFIX));

it('reads a prefix as it was at one instant, although it is rewritten meanwhile', async () => {
  await writeAll('before');
  const values: string[] = [];
  for await (const { value } of etcd.data.read(PREFIX)) {
    if (values.push(String(value)) === 1) await writeAll('after');
  }
  expect(values).toEqual(Array(COUNT).fill('before'));
});

it('compacts what was replaced, also if that has been done already', async () => {
  const old = await etcd.history.revision();
  await writeAll('later');
  const now = await etcd.history.revision();
  await etcd.history.compact(now);
  await etcd.history.compact(now);
  await expect(etcd.data.read(PREFIX, old).next()).rejects.toThrow('compacted');
  expect(String(await etcd.data.get(`${PREFIX}/0`))).toBe('later');
});
