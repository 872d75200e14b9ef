// Packs Ebbtide and its SDK for npm, into the folder that is given.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { ROOT } from './checkout.js';

const destination = resolve(process.env['INIT_CWD'] ?? '.', process.argv[2] ?? '.');
const work = fs.mkdtempSync(join(tmpdir(), 'ebbtide-pack-'));

/**
 * @param {string} project
 * @param {(folder: string, manifest: {dependencies: object}) => object} fill returns more fields of package.json
 */
function pack(project, fill) {
  const manifest = JSON.parse(fs.readFileSync(join(ROOT, project, 'package.json'), 'utf8'));
  const { name, version, description, license } = manifest;
  const folder = join(work, project);
  fs.cpSync(join(ROOT, 'LICENSE'), join(folder, 'LICENSE'));
  const fields = {
    name,
    version,
    description,
    license,
    type: 'module',
    engines: { node: '>=24.9' },
    ...fill(folder, manifest),
  };
  fs.writeFileSync(join(folder, 'package.json'), JSON.stringify(fields, null, 2));
  npmPack(folder);
}

/** @param {string} cwd */
function npmPack(cwd) {
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination], { cwd, stdio: 'inherit' });
}

try {
  fs.mkdirSync(destination, { recursive: true });
  npmPack(ROOT);
  pack('libs/sdk', (folder, { dependencies }) => {
    const source = join(ROOT, 'libs/sdk/src');
    const compilerOptions = {
      noEmit: false,
      declaration: true,
      rootDir: source,
      outDir: folder,
      typeRoots: [join(ROOT, 'node_modules/@types')],
    };
    const config = {
      extends: join(ROOT, 'tsconfig.base.json'),
      files: [join(source, 'index.ts'), join(source, 'browser.ts')],
      compilerOptions,
    };
    fs.writeFileSync(join(work, 'tsconfig.json'), JSON.stringify(config));
    execFileSync(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc'), '-p', work], {
      stdio: 'inherit',
    });
    // Node finds no module without its extension.
    for (const file of fs.globSync('**/*.{js,d.ts}', { cwd: folder }).map((name) => join(folder, name)))
      fs.writeFileSync(
        file,
        fs.readFileSync(file, 'utf8').replace(/(?<=(?:from |import\(?)["']\.\.?\/)[^"']+/g, '$&.js'),
      );
    return { sideEffects: false, exports: { '.': './index.js', './browser': './browser.js' }, dependencies };
  });
} finally {
  fs.rmSync(work, { recursive: true });
}
