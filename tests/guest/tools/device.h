/* What the programs that play trace through /dev/model share. Each function ends the program if it fails. */
#ifndef TESTS_GUEST_DEVICE_H
#define TESTS_GUEST_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PSB_SIZE 16
#define PT_TSC_HEADER 0x19
#define PT_TSC_BYTES 7

extern const uint8_t psb_packet[PSB_SIZE];

/* With may_lose, the device drops what does not fit, as hardware does. Otherwise it waits. */
int device_open(bool may_lose);
/* Returns the bytes that were taken. */
size_t device_write(int fd, const void *bytes, size_t size);

void move_to_cpu(unsigned long cpu);
/* The counter that trace hardware stamps its packets with. */
uint64_t hardware_time(void);
/* Stores a little-endian number, and returns the byte after it. */
uint8_t *put_number(uint8_t *to, uint64_t number, size_t size);

#endif
