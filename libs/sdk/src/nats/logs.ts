import { IsUid } from '../payload';
import { AboutCluster } from './payloads';

export class CollectLogsRequest extends AboutCluster {
  @IsUid() claimUid!: string;
}

export class CollectLogsReply {
  /** False if the command reached a replica that is not the leader. Send it again. */
  collected!: boolean;
}
