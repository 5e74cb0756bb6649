// Track events through Perfetto's C SDK, into a session inside this process.
#include <cstring>
#include <vector>

#include <perfetto_c.h>

#include "peer.h"

#define CATEGORIES(C) C(op_category, "op", "Ops")
PERFETTO_TE_CATEGORIES_DEFINE(CATEGORIES)

namespace {

constexpr uint32_t RING_KB = 32 * 1024;
// Holds a whole batch: a smaller buffer drops events if the service thread lags.
constexpr uint32_t SHARED_MEMORY_KB = 2 * 1024;

using Bytes = std::vector<uint8_t>;

struct Session {
    PerfettoTracingSessionImpl *handle = nullptr;
    Bytes trace;
    uint64_t begins = 0, ends = 0;
};

Bytes varint_field(int32_t id, uint64_t value, PerfettoPbWireType type = PERFETTO_PB_WIRE_TYPE_VARINT) {
    uint8_t field[2 * PERFETTO_PB_VARINT_MAX_SIZE_64];
    return Bytes(field, PerfettoPbWriteVarInt(value, PerfettoPbWriteVarInt(PerfettoPbMakeTag(id, type), field)));
}

Bytes operator+(Bytes left, const Bytes &right) {
    for (uint8_t byte : right) left.push_back(byte);
    return left;
}

Bytes nested_field(int32_t id, const Bytes &content) {
    return varint_field(id, content.size(), PERFETTO_PB_WIRE_TYPE_DELIMITED) + content;
}

Bytes text_field(int32_t id, const char *text) { return nested_field(id, Bytes(text, text + std::strlen(text))); }

Bytes trace_config() {
    Bytes ring = varint_field(perfetto_protos_TraceConfig_BufferConfig_size_kb_field_number, RING_KB);
    Bytes categories = text_field(perfetto_protos_TrackEventConfig_enabled_categories_field_number, "op");
    Bytes source = text_field(perfetto_protos_DataSourceConfig_name_field_number, "track_event") +
                   nested_field(perfetto_protos_DataSourceConfig_track_event_config_field_number, categories);
    return nested_field(perfetto_protos_TraceConfig_buffers_field_number, ring) +
           nested_field(perfetto_protos_TraceConfig_data_sources_field_number,
                        nested_field(perfetto_protos_TraceConfig_DataSource_config_field_number, source));
}

void *start(const workload *) {
    PerfettoProducerInitArgs arguments = PERFETTO_PRODUCER_INIT_ARGS_INIT();
    arguments.backends = PERFETTO_BACKEND_IN_PROCESS;
    arguments.shmem_size_hint_kb = SHARED_MEMORY_KB;
    PerfettoProducerInit(arguments);
    PerfettoTeInit();
    PERFETTO_TE_REGISTER_CATEGORIES(CATEGORIES);

    auto *session = new Session;
    session->handle = PerfettoTracingSessionInProcessCreate();
    Bytes config = trace_config();
    PerfettoTracingSessionSetup(session->handle, config.data(), config.size());
    PerfettoTracingSessionStartBlocking(session->handle);
    return session;
}

void run(void *, const workload *ops, size_t laps) {
    each_op(ops, laps, [names = ops->names](size_t op) {
        PERFETTO_TE(op_category, PERFETTO_TE_SLICE_BEGIN(names[op]));
        PERFETTO_TE(op_category, PERFETTO_TE_SLICE_END());
    });
}

template <typename Visit> void each_field(PerfettoPbDecoderDelimitedField message, uint32_t id, Visit visit) {
    for (auto it = PerfettoPbDecoderIterateNestedBegin(message); it.field.status == PERFETTO_PB_DECODER_OK;
         PerfettoPbDecoderIterateNext(&it))
        if (it.field.id == id) visit(it.field.value);
}

void count_slices(Session &session) {
    each_field({session.trace.data(), session.trace.size()}, perfetto_protos_Trace_packet_field_number, [&](auto packet) {
        each_field(packet.delimited, perfetto_protos_TracePacket_track_event_field_number, [&](auto event) {
            each_field(event.delimited, perfetto_protos_TrackEvent_type_field_number, [&](auto type) {
                session.begins += type.integer64 == perfetto_protos_TrackEvent_TYPE_SLICE_BEGIN;
                session.ends += type.integer64 == perfetto_protos_TrackEvent_TYPE_SLICE_END;
            });
        });
    });
}

void append(PerfettoTracingSessionImpl *, const void *data, size_t size, bool, void *opaque) {
    auto *trace = static_cast<Bytes *>(opaque);
    auto *bytes = static_cast<const uint8_t *>(data);
    trace->insert(trace->end(), bytes, bytes + size);
}

void rest(void *opaque) {
    auto &session = *static_cast<Session *>(opaque);
    // Only the thread that writes a chunk can hand it over before it is full.
    PERFETTO_TE(op_category, PERFETTO_TE_INSTANT("rest"), PERFETTO_TE_FLUSH());
    if (!PerfettoTracingSessionFlushBlocking(session.handle, 0)) give_up("Perfetto did not flush");
    session.trace.clear();
    PerfettoTracingSessionReadTraceBlocking(session.handle, append, &session.trace);
    count_slices(session);
}

uint64_t finish(void *opaque) {
    auto *session = static_cast<Session *>(opaque);
    uint64_t pairs = session->begins == session->ends ? session->ends : 0;
    PerfettoTracingSessionStopBlocking(session->handle);
    PerfettoTracingSessionDestroy(session->handle);
    delete session;
    return pairs;
}

}  // namespace

const subject *peer_subjects() {
    static const subject subjects[] = {{"Perfetto's C SDK", start, run, rest, finish, "by name", 10}, {}};
    settle_thread_locals();
    return subjects;
}
