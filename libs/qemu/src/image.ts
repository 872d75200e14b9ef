import * as fs from 'node:fs';
import { run } from '@ebbtide/processes';

export interface Image {
  path: string;
  format: 'qcow2' | 'raw';
  /** The image's virtual size. A guest's disk can't be smaller than this. */
  sizeMiB: number;
}

export async function inspectImage(path: string): Promise<Image> {
  const refusal = (why: string): Error => new Error(`The image ${path} ${why}.`);
  if (!fs.statSync(path, { throwIfNoEntry: false })?.isFile()) throw refusal('is not a file');
  const info = await run('qemu-img', ['info', '--output=json', path]).catch((error: Error) => {
    throw refusal(`can't be read: ${error.message}`);
  });
  const { format, 'virtual-size': size } = JSON.parse(info) as { format: string; 'virtual-size': number };
  if (format !== 'qcow2' && format !== 'raw')
    throw refusal(`has the format ${format}. Make a qcow2 of it with \`qemu-img convert\``);
  // QEMU reports any file that it does not recognize as raw.
  if (format === 'raw' && !(await hasBootSector(path)))
    throw refusal('is neither a qcow2 nor a raw disk that boots. If it is compressed, unpack it');
  return { path, format, sizeMiB: Math.ceil(size / 2 ** 20) };
}

async function hasBootSector(path: string): Promise<boolean> {
  await using file = await fs.promises.open(path);
  const { buffer } = await file.read(Buffer.alloc(2), { position: 510 });
  return buffer.toString('hex') === '55aa';
}

/** Creates a copy-on-write disk backed by the image. It takes over the blocks of the file `reserved`. */
export async function createDisk(
  file: string,
  { path, format }: Image,
  sizeMiB: number,
  reserved?: string,
): Promise<void> {
  await run('qemu-img', ['create', '-q', '-f', 'qcow2', '-F', format, '-b', path, file, `${sizeMiB}M`]);
  if (reserved === undefined) return;
  // qemu-img would truncate the reserved file. A qcow2 grows into the zeros that follow it.
  fs.writeFileSync(reserved, fs.readFileSync(file), { flag: 'r+' });
  fs.renameSync(reserved, file);
}
