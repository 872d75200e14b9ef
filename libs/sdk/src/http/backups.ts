import { IsLike, Optional } from '../payload';

export const BACKUP_NAME_PATTERN = /^\d{8}T\d{9}Z-(scheduled|upgrade)$/;

export class BackupRequest {
  /** The public key for which the file is encrypted. */
  @IsLike(/^age1[a-z0-9]{58}$/, 'an age public key') recipient!: string;
  /** A stored backup to export, in place of a new one. */
  @Optional()
  @IsLike(BACKUP_NAME_PATTERN, "a stored backup's name, as `ebb cluster backups` lists it")
  stored?: string;
}

/** A backup that the installation keeps. */
export interface StoredBackup {
  name: string;
  reason: 'scheduled' | 'upgrade';
  takenAt: string;
  bytes: number;
}
