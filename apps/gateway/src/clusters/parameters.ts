import { ClusterAddress, ClusterName } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Param } from '@nestjs/common';

/** The route's `:name`, of one of the caller's own clusters. */
export const Named = (): ParameterDecorator => Param(validated(ClusterName));

/** The route's `:name`, which may also say whose shared cluster it is. */
export const Addressed = (): ParameterDecorator => Param(validated(ClusterAddress));
