import { IsLike, IsName, Optional } from '../payload';

export const BACKUP_NAME_PATTERN = /^\d{8}T\d{9}Z-(scheduled|upgrade)$/;

const SUBDOMAIN_PATTERN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

function IsBackupName(): PropertyDecorator {
  return IsLike(BACKUP_NAME_PATTERN, "a stored backup's name, as `ebb cluster backups` lists it");
}

export class BackupRequest {
  /** The public key for which the file is encrypted. */
  @IsLike(/^age1[a-z0-9]{58}$/, 'an age public key') recipient!: string;
  /** A stored backup to export, in place of a new one. */
  @Optional() @IsBackupName() stored?: string;
}

export class RestoreVolumeRequest {
  /** The stored backup that has the data. */
  @IsBackupName() stored!: string;
  /** The namespace of the PersistentVolumeClaim. */
  @IsName() namespace!: string;
  /** The PersistentVolumeClaim whose data is replaced. */
  @IsLike(
    SUBDOMAIN_PATTERN,
    "a PersistentVolumeClaim's name: 1 to 253 lowercase letters, digits, hyphens or dots, such as data-db-0",
  )
  claim!: string;
}

/** A volume whose data has been put back from a stored backup. */
export interface RestoredVolume {
  namespace: string;
  /** The name of its PersistentVolumeClaim. */
  claim: string;
  stored: string;
  /** How much data was put back. */
  bytes: number;
}

/** A backup that the installation keeps. */
export interface StoredBackup {
  name: string;
  reason: 'scheduled' | 'upgrade';
  takenAt: string;
  /** The size of the backup file. */
  bytes: number;
  /** The size of the compressed volume data that this backup added to the archive. */
  volumeBytes?: number;
}

/** A cluster's own schedule of stored backups, completed with the operator's defaults. */
export interface BackupScheduleReport {
  /** A duration, or `0` if backups are stored only on request and before an upgrade. */
  every: string;
  keep: number;
}
