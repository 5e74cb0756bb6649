#include "tracy_reader.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include <common/tracy_lz4.hpp>
#include <tracy/Tracy.hpp>

#include "peer.h"

namespace {

using tracy::QueueType;

// Yields rather than sleeps, or the next subject would start on a core that had gone idle.
template <typename Condition> void wait_until(Condition is_met, const char *otherwise) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!is_met()) {
        if (std::chrono::steady_clock::now() > deadline) give_up(otherwise);
        std::this_thread::yield();
    }
}

uint64_t count_zone_ends(const char *item, const char *end) {
    uint64_t ends = 0;
    while (item < end) {
        auto type = static_cast<QueueType>(*item);
        if (type >= QueueType::SingleStringData && type != QueueType::SourceLocationPayload)
            give_up("Tracy sent an item of unknown length");
        item += tracy::QueueDataSize[static_cast<size_t>(type)];
        if (type == QueueType::SourceLocationPayload)
            item += sizeof(uint16_t) + tracy::MemRead(reinterpret_cast<const uint16_t *>(item));
        ends += type == QueueType::ZoneEnd || type == QueueType::ZoneEnd32 || type == QueueType::ZoneEnd16;
    }
    return ends;
}

class Connection {
public:
    Connection() {
        // The client has bound a free port on the loopback interface, and says which.
        wait_until([] { return tracy::GetProfiler().GetPort() != 0; }, "Tracy is not listening");
        sockaddr_in address{};
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        address.sin_port = htons(static_cast<uint16_t>(tracy::GetProfiler().GetPort()));
        if (connect(socket_, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0)
            give_up("cannot connect to Tracy");

        send(socket_, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize, MSG_NOSIGNAL);
        send(socket_, &tracy::ProtocolVersion, sizeof tracy::ProtocolVersion, MSG_NOSIGNAL);
        if (receive<tracy::HandshakeStatus>() != tracy::HandshakeWelcome) give_up("Tracy refused the reader");
        receive<tracy::WelcomeMessage>();
    }

    // Tracy's own destructor waits for as long as a viewer is connected.
    ~Connection() { close(socket_); }

    // Reads one frame of the stream and returns how many zones end in it.
    uint64_t read_frame() {
        auto size = receive<tracy::lz4sz_t>();
        if (size > packed_.size()) give_up("Tracy sent an oversized frame");
        receive(packed_.data(), size);
        char *frame = history_.data() + offset_;
        int length = tracy::LZ4_decompress_safe_continue(&decoder_, packed_.data(), frame, static_cast<int>(size),
                                                         tracy::TargetFrameSize);
        if (length < 0) give_up("Tracy sent a frame that does not decompress");
        // Frames refer back to earlier ones, so this must wrap where the client's buffer does.
        offset_ += static_cast<size_t>(length);
        if (offset_ > 2 * tracy::TargetFrameSize) offset_ = 0;
        return count_zone_ends(frame, frame + length);
    }

private:
    void receive(char *into, size_t size) {
        auto is_complete = [&] {
            ssize_t got = recv(socket_, into, size, MSG_DONTWAIT);
            if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) give_up("Tracy hung up");
            if (got > 0) into += got, size -= static_cast<size_t>(got);
            return size == 0;
        };
        wait_until(is_complete, "Tracy has stopped sending");
    }

    template <typename Value> Value receive() {
        Value value;
        receive(reinterpret_cast<char *>(&value), sizeof value);
        return value;
    }

    int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    tracy::LZ4_streamDecode_t decoder_{};
    std::vector<char> packed_ = std::vector<char>(tracy::LZ4Size);
    std::vector<char> history_ = std::vector<char>(3 * tracy::TargetFrameSize);
    size_t offset_ = 0;
};

// A client accepts one viewer in its life, so its subjects share this.
Connection &connection() {
    static Connection only;
    return only;
}

}  // namespace

Zones *tracy_start() {
    connection();
    return new Zones;
}

void tracy_rest(void *opaque) {
    auto *zones = static_cast<Zones *>(opaque);
    wait_until([&] { return (zones->received += connection().read_frame()) >= zones->sent; }, "Tracy lost zones");
}

uint64_t tracy_finish(void *zones) { return std::unique_ptr<Zones>(static_cast<Zones *>(zones))->received; }
