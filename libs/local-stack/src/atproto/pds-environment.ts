import { join } from 'node:path';
import type { StackRecord } from '../record';

export type PdsSecrets = Pick<StackRecord['secrets'], 'pdsJwt' | 'pdsDpop' | 'pdsAdmin' | 'plcRotation'>;

export function pdsEnvironment(
  port: number,
  folder: string,
  plcUrl: string,
  secrets: PdsSecrets,
): Record<string, string> {
  return {
    PDS_HOSTNAME: 'localhost',
    PDS_PORT: String(port),
    PDS_DEV_MODE: 'true',
    PDS_DATA_DIRECTORY: folder,
    PDS_BLOBSTORE_DISK_LOCATION: join(folder, 'blobs'),
    PDS_DID_PLC_URL: plcUrl,
    PDS_SERVICE_HANDLE_DOMAINS: '.test',
    PDS_INVITE_REQUIRED: 'false',
    PDS_JWT_SECRET: secrets.pdsJwt,
    PDS_DPOP_SECRET: secrets.pdsDpop,
    PDS_ADMIN_PASSWORD: secrets.pdsAdmin,
    PDS_PLC_ROTATION_KEY_K256_PRIVATE_KEY_HEX: secrets.plcRotation,
  };
}
