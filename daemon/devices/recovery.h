/* What follows when a worker is lost: who is to blame, and what becomes of the jobs. */
#ifndef DEVICES_RECOVERY_H
#define DEVICES_RECOVERY_H

#include "devices/device.h"

void recovery_after_open(struct device *device);

/* Keeps the job's checkpoint. Getting further clears the job and the device of suspicion. */
void recovery_after_report(struct ticket *ticket, const struct worker_report *report);

/* tickets are those that the worker had, by their runner_link. The list is emptied. */
void recovery_after_exit(struct device *device, const struct loss *loss, struct list *tickets);

/* A user's own kernel is never held against the device. */
void recovery_after_guest(struct runner *guest);

void recovery_after_failed_start(struct device *device, const char *cause);

/* Places each job of a device that has no worker anew, and fails those with nowhere to go. */
void recovery_evacuate(struct device *device);

#endif
