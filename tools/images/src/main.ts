import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '@ebbtide/sdk';
import { say, usesOnlyReleases } from '@ebbtide/toolchain';
import { documentsOf, writeArchive } from './archive';
import { buildImages, IMAGE_NAMES, type ImageName } from './ebbtide';
import { push } from './push';

const ROOT = join(import.meta.dirname, '../..');
const HELP = `Usage: npm run images -- [flags] [${IMAGE_NAMES.join(' | ')}]...

  --registry HOST[/PATH]  the chart's image.registry (default: ebbtide.local)
  --tag TAG               (default: the version)
  --out FOLDER            where the archives go (default: dist/oci)
  --push                  push them too, as REGISTRY_USER with REGISTRY_PASSWORD if those are set
  --plain-http            push without TLS
  --newest-minor-only     leave the node bundles of older Kubernetes versions out

The images get the makers' releases that the catalogue names. With EBB_PROGRAMS=auto, they get this machine's programs.
`;

async function main(): Promise<void> {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')) as { version: string };
  const flag = { type: 'boolean', default: false } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      registry: { type: 'string' },
      tag: { type: 'string', default: version },
      out: { type: 'string', default: join(ROOT, 'dist/oci') },
      ...{ push: flag, 'plain-http': flag, 'newest-minor-only': flag, help: flag },
    },
  });
  if (values.help) return void process.stdout.write(HELP);
  const { registry = 'ebbtide.local', tag } = values;
  const unknown = positionals.find((name) => !IMAGE_NAMES.includes(name as ImageName));
  if (unknown !== undefined)
    throw new Error(
      `There is no image ${JSON.stringify(unknown)}. The names are: ${IMAGE_NAMES.join(', ')}.`,
    );
  if (!/^\w[-\w.]{0,127}$/.test(tag))
    throw new Error('--tag must be 1 to 128 letters, digits, dots, hyphens or underscores.');
  if (registry.length > 200 || !/^[a-z0-9][-a-z0-9.]*(:\d{1,5})?(\/[a-z0-9][-a-z0-9_.]*)*$/.test(registry))
    throw new Error(
      '--registry must be a host and perhaps a path, in lower case and with no scheme, such as registry.example.com/ebbtide.',
    );
  if (values.push && !values.registry) throw new Error('--push needs --registry.');

  if (!usesOnlyReleases())
    say("The images get this machine's programs and not the makers' releases, so use them only for tests");

  const names = positionals.length > 0 ? [...new Set(positionals as ImageName[])] : IMAGE_NAMES;
  const { REGISTRY_USER: user, REGISTRY_PASSWORD: password, INIT_CWD: cwd = '.' } = process.env;
  for (const image of await buildImages({
    root: ROOT,
    tag,
    names,
    olderMinors: !values['newest-minor-only'],
  })) {
    const file = resolve(cwd, values.out, `${image.name}.tar`);
    await writeArchive(file, registry, image);
    say(
      `Wrote ${file}, of ${Math.round(image.layers.reduce((sum, { size }) => sum + size, 0) / 2 ** 20)} MiB`,
    );
    if (values.push) await push({ registry, plainHttp: values['plain-http'], user, password }, image);
    process.stdout.write(`${registry}/${image.name}:${tag}@${documentsOf(image).manifest.digest}\n`);
  }
}

await main().catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
});
