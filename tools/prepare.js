// Makes dist/ what the package ships. npm runs this before it packs the checkout, also for an install from a git URL.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fail, ROOT, setUpCheckout } from './checkout.js';

const { env } = process;
/** Set by npm for the `npm install` that it runs in its clone of a git URL. It runs us again after that. */
const isInstallInClone = Boolean(env['_PACOTE_NO_PREPARE_']);
const isPlainInstall = env['INIT_CWD'] === ROOT && ['install', 'ci'].includes(env['npm_command'] ?? '');

/**
 * Under --global, that install puts a link to the clone in the package's place. npm would then unpack the package
 * through the link, and delete the clone.
 */
function undoLinkToClone() {
  const prefix = env['npm_config_global_prefix'];
  if (!prefix || !/[\\/]git-clone[^\\/]*$/.test(ROOT)) return;
  const place = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules/ebbtide');
  if (!fs.lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  if (fs.realpathSync(place) !== fs.realpathSync(ROOT)) return;
  fs.unlinkSync(place);
  fs.mkdirSync(place);
}

/** The versions at which an installed ebb fetches the PDS and the PLC. */
function writeAtprotoLock() {
  const { packages } = JSON.parse(fs.readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const dependencies = Object.fromEntries(
    ['@atproto/pds', '@did-plc/server'].map((name) => [name, packages[`node_modules/${name}`].version]),
  );
  const fetched = Object.entries(packages).filter(
    ([path, { link, dev }]) => path.startsWith('node_modules/') && !link && !dev,
  );
  const lock = { lockfileVersion: 3, packages: { '': { dependencies }, ...Object.fromEntries(fetched) } };
  fs.mkdirSync(join(ROOT, 'dist/atproto'), { recursive: true });
  fs.writeFileSync(join(ROOT, 'dist/atproto/lock.json'), JSON.stringify(lock));
}

if (!isInstallInClone && (!isPlainInstall || env['npm_config_global'] === 'true')) {
  undoLinkToClone();
  // They are meant for the install that asked for us, not for the checkout's own.
  for (const name of ['global', 'location', 'dry_run', 'omit', 'json'])
    Reflect.deleteProperty(env, `npm_config_${name}`);
  await setUpCheckout().catch(fail);
  writeAtprotoLock();
}
