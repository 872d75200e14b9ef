import {
  formatBytes,
  type GatewayClient,
  type ImageBlob,
  type ImageChange,
  type ImageReport,
} from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { age, isData, print, progress, withProgress, type Columns, type OutputOptions } from './output';

const COLUMNS: Columns<ImageReport> = {
  NAME: ({ name }) => name,
  ID: ({ id }) => id.replace('sha256:', '').slice(0, 12),
  SIZE: ({ bytes }) => formatBytes(bytes),
  AGE: ({ loadedAt }) => age(loadedAt),
  '+DIGEST': ({ digest }) => digest,
};

type LoadOptions = OutputOptions & { name?: string };

export function addImageCommands(program: EbbCommand): void {
  const image = program.subcommand('image', "load, list and delete a cluster's own container images");

  image
    .subcommand(
      'load <name> [file]',
      'load what `docker save`, `podman save` or an OCI tool wrote, from standard input if the file is - or left out',
    )
    .option('--name <image>', "the name for the archive's only image, in place of its own")
    .gatewayAction(load);

  image
    .subcommand('list <name>', "list a cluster's own images, without waking it")
    .gatewayAction(async (gateway, name: string, options: OutputOptions) => {
      const { images, usedBytes, quotaBytes } = await gateway.listImages(name);
      print(
        images,
        options,
        COLUMNS,
        `Cluster ${name} has no images. \`ebb image load ${name} FILE\` loads one.`,
      );
      if (!isData(options) && images.length > 0)
        progress(`The images take ${formatBytes(usedBytes)} of ${formatBytes(quotaBytes)}.`);
    });

  image
    .subcommand(
      'delete <name> <image>',
      "delete one of a cluster's own images; pods that run it keep running",
    )
    .gatewayAction(async (gateway, name: string, imageName: string, options: OutputOptions) =>
      report(await gateway.deleteImage(name, imageName), options),
    );
}

async function load(
  gateway: GatewayClient,
  name: string,
  file: string | undefined,
  options: LoadOptions,
): Promise<void> {
  const input = file === undefined || file === '-' ? process.stdin : file;
  if (typeof input !== 'string' && input.isTTY)
    throw new Error(`Name a file, or pipe an archive in: docker save app:1 | ebb image load ${name}`);
  // Loaded only when asked for, so that the other commands start quickly.
  const [{ openImageArchive }, { architecture }] = await Promise.all([
    import('./image-archives'),
    gateway.listImages(name),
  ]);
  await using source = await withProgress(
    'Reading the archive',
    openImageArchive(input, { architecture, name: options.name }),
  );
  const loaded = await withProgress(`Sending to cluster ${name}`, gateway.loadImages(name, source));
  progress(
    `Sent ${sizeOf(loaded.sent)} of ${sizeOf(source.blobs)}, in ${loaded.sent.length} of ${source.blobs.length} blobs.`,
  );
  report(loaded, options);
}

function report({ images, unconfirmedNodes }: ImageChange, options: OutputOptions): void {
  print(images, options, COLUMNS);
  if (unconfirmedNodes.length > 0)
    progress(
      `Warning: these nodes have not confirmed the change, and may still use what they had before: ${unconfirmedNodes.join(', ')}.`,
    );
}

function sizeOf(blobs: ImageBlob[]): string {
  return formatBytes(blobs.reduce((sum, { size }) => sum + size, 0));
}
