import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { sha256OfFile } from '@ebbtide/files';
import { run } from '@ebbtide/processes';

export const IMAGE = 'example.com/bench/app:1';
const MEGABYTE = 1_000_000;

/** An image of random data, so that it has the same size whether or not a tool compresses it. */
export class Payload {
  private readonly layers: string[] = [];

  constructor(
    private readonly folder: string,
    private readonly architecture: string,
  ) {
    fs.mkdirSync(folder);
  }

  /** Writes a new layer at this position, and returns its digest. */
  async setLayer(index: number, megabytes: number): Promise<string> {
    const [data, layer] = [join(this.folder, 'data'), join(this.folder, `${index}.tar`)];
    for (let written = 0; written < megabytes; written++) fs.appendFileSync(data, randomBytes(MEGABYTE));
    await run('tar', ['-C', this.folder, '--remove-files', '-cf', layer, 'data']);
    return (this.layers[index] = `sha256:${await sha256OfFile(layer)}`);
  }

  /** Writes the image as `docker save` does, and returns the file's path. */
  async save(): Promise<string> {
    const rootfs = { type: 'layers', diff_ids: this.layers };
    const files = this.layers.map((_, index) => `${index}.tar`);
    const documents = {
      'config.json': { os: 'linux', architecture: this.architecture, rootfs },
      'manifest.json': [{ Config: 'config.json', RepoTags: [IMAGE], Layers: files }],
    };
    for (const [name, value] of Object.entries(documents))
      fs.writeFileSync(join(this.folder, name), JSON.stringify(value));
    const archive = `${this.folder}.tar`;
    await run('tar', ['-C', this.folder, '-cf', archive, ...files, ...Object.keys(documents)]);
    return archive;
  }
}
