import { mkdirSync, rmSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import type { Server } from 'node:net';
import { dirname } from 'node:path';
import { backoffMs } from '@ebbtide/concurrency';
import { DURABLE, VOLUME_HANDLE_PATTERN } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { log } from '../log';
import type { DurableVolumes } from '../volumes/durable-volumes';
import { createGrpcServer, GRPC, GrpcError } from './grpc';
import { csiMessages, type VolumeRequest } from './messages';

/** The kubelet discovers the plug-in in this folder, and then makes its CSI calls on the same socket. */
const SOCKET = `/var/lib/kubelet/plugins_registry/${DURABLE.driver}.sock`;
/**
 * STAGE_UNSTAGE_VOLUME is left out on purpose. A volume's last pod is then not gone until the volume is unmounted, and
 * the attachment is checked for each new pod.
 */
const CAPABILITIES = ['GET_VOLUME_STATS', 'EXPAND_VOLUME', 'SINGLE_NODE_MULTI_WRITER'];

/** Serves the kubelet as the CSI driver of durable volumes. */
export async function serveCsi(nodeName: string, volumes: DurableVolumes, socket = SOCKET): Promise<Server> {
  let refusals = 0;
  const server = createGrpcServer(csiMessages(), {
    GetInfo: () => ({ type: 'CSIPlugin', name: DURABLE.driver, supportedVersions: ['1.0.0'] }),
    NotifyRegistrationStatus: ({ error }: { error: string }) => {
      if (!error) return {};
      log(`The kubelet refused the CSI driver, which will be offered again: ${error}`);
      // It refuses if the Node does not exist yet, as when the control plane is still waking. It tries again only
      // for a new socket.
      setTimeout(() => (server.close(), void listenAnew(server, socket)), backoffMs(++refusals, 100, 10_000));
      return {};
    },
    NodeGetInfo: () => ({ nodeId: nodeName, maxVolumesPerNode: DURABLE.perNode }),
    NodeGetCapabilities: () => ({ capabilities: CAPABILITIES.map((type) => ({ rpc: { type } })) }),
    NodePublishVolume: async ({ volumeId, targetPath, readonly, volumeCapability }: VolumeRequest) => {
      const { mount } = volumeCapability ?? {};
      if (!mount)
        throw new GrpcError(GRPC.invalidArgument, 'A durable volume does not support volumeMode Block.');
      await volumes.publish(validHandle(volumeId), targetPath, readonly, mount.mountFlags);
      return {};
    },
    NodeUnpublishVolume: async ({ volumeId, targetPath }: VolumeRequest) => {
      if (VOLUME_HANDLE_PATTERN.test(volumeId)) await volumes.unpublish(volumeId, targetPath);
      return {};
    },
    NodeExpandVolume: async ({ volumeId }: VolumeRequest) => {
      const capacityBytes = await volumes.expand(validHandle(volumeId));
      if (capacityBytes !== undefined) return { capacityBytes };
      throw new GrpcError(
        GRPC.failedPrecondition,
        "This guest's kernel does not let a mounted file system grow. It grows when the volume's pods are next restarted.",
      );
    },
    NodeGetVolumeStats: async ({ volumePath }: VolumeRequest) => {
      const { bsize, blocks, bfree, bavail, files, ffree } = await statfs(volumePath);
      const bytes = { total: blocks * bsize, used: (blocks - bfree) * bsize, available: bavail * bsize };
      return {
        usage: [
          { unit: 'BYTES', ...bytes },
          { unit: 'INODES', total: files, used: files - ffree, available: ffree },
        ],
      };
    },
  });
  await listenAnew(server, socket);
  return server;
}

function listenAnew(server: Server, path: string): Promise<void> {
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  return listen(server, { path });
}

function validHandle(handle: string): string {
  if (VOLUME_HANDLE_PATTERN.test(handle)) return handle;
  throw new GrpcError(GRPC.notFound, 'This cluster has no volume with that handle.');
}
