#include "backend/decode/spe_packet.h"

#define TOP_BYTE (UINT64_MAX << 56)

static uint64_t whole_address(enum spe_field field, uint64_t payload)
{
	uint64_t address = payload & ~TOP_BYTE, level = payload >> 61 & 3;

	if (field == SPE_DATA_PA)
		return address;
	if (field == SPE_DATA_VA)
		return address >> 52 == 0xf ? address | TOP_BYTE : address;
	return payload >> 63 && (level == 1 || level == 2) ? address | TOP_BYTE : address;
}

/* `extension` is the high part of an index, from an extended header. */
static struct spe_packet indexed_packet(uint8_t header, unsigned extension, uint64_t payload)
{
	unsigned index = extension << 3 | (header & 7);

	if ((header & 0xf8) == 0xb0 && index <= SPE_PREVIOUS_TARGET)
		return (struct spe_packet){ index, whole_address(index, payload) };
	if ((header & 0xf8) == 0x98 && index <= SPE_TRANSLATION_LATENCY - SPE_LATENCY)
		return (struct spe_packet){ SPE_LATENCY + index, payload };
	return (struct spe_packet){ SPE_IGNORED, 0 };
}

static bool is_indexed(uint8_t header)
{
	return (header & 0xf8) == 0xb0 || (header & 0xf8) == 0x98;
}

static enum spe_field plain_field(uint8_t header)
{
	if (header == 0x71)
		return SPE_TIMESTAMP;
	if ((header & 0xce) == 0x42)
		return header & 1 ? SPE_SOURCE : SPE_EVENTS;
	if ((header & 0xfc) == 0x64)
		return header & 2 ? SPE_IGNORED : SPE_CONTEXT_EL1 + (header & 1);
	return (header & 0xfc) == 0x48 ? SPE_OPERATION : SPE_BAD;
}

size_t spe_parse_packet(const uint8_t *bytes, size_t size, uint64_t offset, struct spe_packet *packet)
{
	size_t extended = size && (bytes[0] & 0xfc) == 0x20, length;
	uint64_t payload = 0;
	uint8_t header;

	if (size <= extended)
		return 0;
	header = bytes[extended];
	*packet = (struct spe_packet){ bytes[0] == 1 ? SPE_END : SPE_IGNORED, 0 };
	if (bytes[0] <= 1)
		return 1;
	if (extended && !header) {
		uint64_t unit = (uint64_t)2 << (bytes[0] & 3);

		length = unit - offset % unit;
		return length <= size ? length : 0;
	}
	if (!is_indexed(header) && (packet->field = extended ? SPE_BAD : plain_field(header)) == SPE_BAD)
		return 1;
	length = extended + 1 + ((size_t)1 << (header >> 4 & 3));
	if (length > size)
		return 0;
	for (size_t i = length; i > extended + 1; i--)
		payload = payload << 8 | bytes[i - 1];
	packet->value = packet->field == SPE_OPERATION ? (uint64_t)(header & 3) << 8 | payload : payload;
	if (is_indexed(header))
		*packet = indexed_packet(header, extended ? bytes[0] & 3 : 0, payload);
	return length;
}
