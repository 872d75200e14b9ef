import { parseYaml, YAML_1_1 } from '@ebbtide/files';
import { shellQuote } from '@ebbtide/processes';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';

const MAX_BYTES = 262_144;

const text = z.string().refine((value) => !value.includes('\0'), 'must have no NUL character');
const command = z.union([text, z.array(z.union([text, z.number().transform(String)]))]);

const file = z.object({
  path: text.startsWith('/'),
  content: z.string().default(''),
  encoding: z
    .enum(['text/plain', 'b64', 'base64', 'gz+b64', 'gz+base64', 'gzip+b64', 'gzip+base64'])
    .optional(),
  permissions: z
    .union([
      z.string().regex(/^[0-7]{3,4}$/),
      z
        .int()
        .min(0)
        .max(0o7777)
        .transform((mode) => mode.toString(8)),
    ])
    .optional(),
  append: z.boolean().optional(),
});

/** The cloud-init modules that the sandbox supports. Like cloud-init, it ignores keys that it does not know. */
const cloudConfig = z.object({
  hostname: z
    .string()
    .regex(/^[a-zA-Z0-9][a-zA-Z0-9.-]{0,62}$/)
    .optional(),
  bootcmd: z.array(command).default([]),
  write_files: z.array(file).default([]),
  runcmd: z.array(command).default([]),
});

export type CloudConfig = z.infer<typeof cloudConfig>;

/** Parses user data as YAML, without validating its keys. */
export function readCloudConfig(userData: string): unknown {
  if (Buffer.byteLength(userData) > MAX_BYTES)
    throw new Error(`user_data must have at most ${MAX_BYTES} bytes`);
  if (!/^#cloud-config[ \t]*\r?\n/.test(userData))
    throw new Error('user_data must start with the line #cloud-config');
  try {
    const documents = parseYaml(userData, YAML_1_1);
    if (documents.length > 1) throw new Error('it has more than one document');
    return documents[0] ?? {};
  } catch (cause) {
    throw new Error(`user_data is not YAML: ${(cause as Error).message}`, { cause });
  }
}

export function parseCloudConfig(userData: string): CloudConfig {
  const result = cloudConfig.safeParse(readCloudConfig(userData));
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, 5).map(({ path, message }) => `${toDotPath(path)}: ${message}`);
  throw new Error(`user_data is not a cloud-config that can be run: ${faults.join('; ')}`);
}

/**
 * The script that applies a cloud-config. It runs inside the guest, after the host's root is gone, so no
 * path or link in it can lead to the host.
 */
export function cloudInitScript({ bootcmd, write_files, runcmd }: CloudConfig): string {
  const commands = (list: CloudConfig['runcmd']): string =>
    `sh -c ${shellQuote(list.map((line) => (Array.isArray(line) ? line.map(shellQuote).join(' ') : line)).join('\n'))}`;
  const writes = write_files.map(
    ({ path, content, encoding = 'text/plain', permissions = '644', append }) => {
      const bytes = Buffer.from(content, encoding === 'text/plain' ? 'utf8' : 'base64');
      const filter = encoding.startsWith('gz') ? ' | gunzip' : '';
      const target = shellQuote(path);
      const folder = shellQuote(path.slice(0, path.lastIndexOf('/') + 1));
      const write = `printf %s ${bytes.toString('base64') || "''"} | base64 -d${filter} ${append ? '>>' : '>'} ${target}`;
      return `mkdir -p ${folder} && ${write} && chmod ${permissions} ${target}`;
    },
  );
  return [commands(bootcmd), ...writes, commands(runcmd), ''].join('\n');
}
