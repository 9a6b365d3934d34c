#include "agent/upload/upload_round.h"

/* The one with the fewest pieces, of those that this piece may join; or NULL. */
static struct upload_request *find_company(struct upload_round *round,
                                           const struct upload_window *window,
                                           const struct upload_piece *piece, enum standing standing)
{
    struct upload_request *best = NULL;
    vector_for_each(each, &round->requests) {
        struct upload_request *request = *each;
        if (request->window == window->file.number && request->standing == standing &&
            request->size + piece->size <= round->max_request_size &&
            request->pieces.count < window->protocol->max_pieces &&
            (!best || request->pieces.count < best->pieces.count))
            best = request;
    }
    return best;
}

/* NULL if the round has no room. */
static struct upload_request *find_request(struct upload_round *round,
                                           const struct upload_window *window,
                                           const struct upload_piece *piece, enum standing standing)
{
    bool has_room = round->requests.count < round->max_requests;
    bool seeks_company =
        standing != STANDING_ON_TRIAL && !(has_room && window->protocol->takes_pieces_in_turn);
    struct upload_request *company =
        seeks_company ? find_company(round, window, piece, standing) : NULL;
    if (company || !has_room)
        return company;
    const char *title = export_part_first_labels(&piece->part)->owner->title;
    struct upload_request *request = NEW(struct upload_request);
    *request =
        (struct upload_request){window->file.number, standing,
                                .title = xstrdup(title ?: "the host"), .oldest_passed = UINT64_MAX};
    vector_push(&round->requests, request);
    return request;
}

void upload_round_note_overdue(struct upload_round *round, struct upload_request *request)
{
    vector_for_each(piece, &request->pieces)
        if (request->pieces.count == 1 || !id_map_get(&round->overdue, piece->series))
            id_map_put(&round->overdue, piece->series, request);
}

static bool add_pieces(struct upload_round *round, const struct upload_window *window,
                       struct upload_ledger *ledger, series_records *records)
{
    struct waiting_window *waiting = upload_ledger_find(ledger, window->file.number);
    struct entry_span span;
    for (uint32_t at = 0; (span = waiting_window_next(waiting, at)).state != SPAN_DONE;) {
        const struct window_series *series = upload_window_series_at(window, span.first);
        enum standing standing = series_standing(records, series->hash);
        if (standing == STANDING_RESTING) {
            series_note_waiting(records, series->hash, window->file.number);
            at = series->end;
            continue;
        }
        if (span.state == SPAN_UNDER_WAY) {
            at = span.end;
            continue;
        }
        struct upload_request *overdue = id_map_get(&round->overdue, series->hash);
        if (overdue && overdue->pieces.count == 1) {
            overdue->oldest_passed = MIN(overdue->oldest_passed, window->file.number);
            at = series->end;
            continue;
        }
        if (round->size >= FULL_ROUND_SIZE)
            return false;
        struct upload_piece piece = upload_window_cut(window, span, round->max_request_size);
        struct upload_request *request =
            find_request(round, window, &piece,
                         span.state == SPAN_WAITING && !overdue ? standing : STANDING_ON_TRIAL);
        if (!request)
            return false;
        vector_push(&request->pieces, piece);
        request->size += piece.size;
        round->size += piece.size;
        at = piece.span.end;
        upload_ledger_mark(ledger, waiting, (struct entry_span){span.first, at, SPAN_UNDER_WAY});
    }
    return true;
}

static void encode_request(const struct push_protocol *protocol, struct upload_request *request)
{
    CLEANUP(vector_free) VECTOR(struct export_part) parts = {0};
    vector_for_each(piece, &request->pieces) {
        vector_push(&parts, piece->part);
        piece->part = (struct export_part){0};
    }
    protocol->encode_request(parts.items, parts.count, &request->body);
}

bool upload_round_add(struct upload_round *round, const struct upload_window *window,
                      struct upload_ledger *ledger, series_records *records)
{
    size_t known = round->requests.count;
    bool is_whole = add_pieces(round, window, ledger, records);
    for (size_t i = known; i < round->requests.count; i++)
        encode_request(window->protocol, round->requests.items[i]);
    return is_whole;
}

void upload_round_free(struct upload_round *round)
{
    vector_free(&round->requests);
    id_map_free(&round->overdue);
}

void upload_request_free(struct upload_request *request)
{
    vector_free(&request->pieces);
    free(request->title);
    buffer_free(&request->body);
    push_exchange_free(&request->exchange);
    free(request);
}
