import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { DEFAULT_SHAPES, readShapes } from './shapes';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(content: string | Buffer) {
  writeFileSync(join(folder, 'shapes'), content);
  return readShapes(join(folder, 'shapes'));
}
const small = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 1 };
const yaml = 'shapes:\n  - name: small\n    cpu: "2"\n    memory: 4Gi\n    pods: 10\n    pricePerHour: 1\n';

describe('readShapes', () => {
  it.each([
    ['YAML', yaml],
    ['Windows line ends and a byte-order mark', `\uFEFF${yaml.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${yaml}`, 'utf16le')],
  ])('reads %s', (_, content) => {
    expect(read(content)).toEqual([small]);
  });

  it('takes extended resources, written as numbers or as text', () => {
    const [shape] = read(`${yaml}    resources: {example.com/gpu: 2, hugepages-2Mi: 1Gi}\n`);
    expect(shape?.resources).toEqual({ 'example.com/gpu': '2', 'hugepages-2Mi': '1Gi' });
  });

  it('takes the default shapes, as JSON', () => {
    expect(read(JSON.stringify({ shapes: DEFAULT_SHAPES }))).toEqual(DEFAULT_SHAPES);
  });

  it.each<[object, string]>([
    [{ cpu: 1.5 }, 'shapes[0].cpu: must be a whole number'],
    [{ memory: '4GB' }, 'shapes[0].memory: must be a quantity'],
    [{ memory: 4 }, 'shapes[0].memory: must be at least 256Mi'],
    [{ pods: 251 }, 'shapes[0].pods'],
    [{ pricePerHour: -1 }, 'shapes[0].pricePerHour'],
    [{ reserved: { cpu: 2 } }, 'must leave some CPU and memory'],
    [{ reserved: { memory: 'lots' } }, 'shapes[0].reserved.memory: must be a quantity'],
    [{ resources: { 'example.com/gpu': 'two' } }, 'must be a quantity'],
    [{ labels: { a: 'b c' } }, 'must be a Kubernetes label value'],
    [{ taints: [{ key: 'a', effect: 'Never' }] }, 'shapes[0].taints[0].effect'],
    [{ lables: {} }, 'lables'],
  ])('says of %j: %s', (changes, message) => {
    expect(() => read(JSON.stringify({ shapes: [{ ...small, ...changes }] }))).toThrow(message);
  });

  it.each([
    ['the document', ''],
    ['must be a YAML file', 'shapes: ['],
    ['must be a file of shapes', 'shapes: []'],
    ['their own name', JSON.stringify({ shapes: [small, small] })],
    ['at most 1048576 bytes', '#'.repeat(2 ** 20 + 1)],
  ])('refuses a file with "%s"', (message, content) => {
    expect(() => read(content)).toThrow(message);
  });
});
