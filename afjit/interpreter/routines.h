/* Readying a piece for the interpreter: the shape of its tiles, its registers and its chains. */

/* A register's bytes, which keeps a few in the first-level cache. NumPy's loops take neighbouring
   operands for overlapping ones, so registers have a gap. */
enum { BLOCK_BYTES = 8192, GAP = 192, REGISTER_BYTES = BLOCK_BYTES + GAP };
/* Shorter rows are packed together. A tile that is read across its rows is this narrow. */
enum { LONG_ROW_BYTES = 256, ACROSS = 64 };

/* Work with no registers takes so many blocks at a call. */
enum { BLOCKS_OF_A_CALL = 16 };

static int longest_block = 8192;

/* DIRECT is used where it lies, and so is a NUMBER for each row. The others go through a register:
   by two strides, by a table of offsets, or once for all tiles. */
enum { DIRECT, NUMBER, STRIDED, TABLED };

typedef struct {
    int slot, mode, size, is_constant, is_scalar;
    /* In bytes: the start, the steps of the outer axes, that between rows and that along one. */
    npy_intp offset, *steps, pitch, step;
    /* Where each element of a row is, if that has several axes. */
    npy_intp *table;
} Mover;

typedef struct {
    int kind, type, size, vertex, inputs, input[3];
    const Code *code;
    Cast cast;
    Mover source;
    /* Its register, and the store whose memory it is computed in, or -1. */
    int place, target;
    int last_use, uses, first_dying, next_dying, needs_memory;
    /* For arithmetic: the first and last instructions of its chain, and that chain's first link. */
    int action, chain_start, chain_end, first_link;
    /* The type of its chain's lanes. For a mask, that is the type that was compared. */
    int lanes;
    /* Only its own chain sees it. */
    int within;
} Order;

typedef struct {
    int value, is_done;
    Mover target;
} Delivery;

typedef struct Routine {
    /* The piece is seen as some outer axes, of which the last counts rows, and one row. */
    int outer, is_packed, count, delivery_count, registers, reduced;
    /* It is one operation along one row, from memory to memory, so nothing has to stay in cache. */
    int is_one_call;
    npy_intp *shape, row, block, tile_columns;
    Order *orders;
    Delivery *deliveries;
    Link *links;
} Routine;

static inline npy_intp even_columns(const Routine *routine) {
    npy_intp longest = routine->block * (routine->is_one_call ? BLOCKS_OF_A_CALL : 1);
    return least(longest, divide_up(divide_up(routine->row, divide_up(routine->row, longest)), 64) * 64);
}

/* The first axis of a piece may have been given another length. Only a lone row depends on it. */
static inline void follow_length(Routine *routine) {
    if (routine->outer || routine->row == *routine->shape) return;
    routine->row = *routine->shape, routine->tile_columns = routine->reduced < 0 ? even_columns(routine) : routine->block;
}

static void choose_rows(Routine *routine, const Piece *piece) {
    int widest = 1;
    for (int n = 0; n < piece->count; n++) widest = most(widest, piece->code[n].itemsize);
    routine->block = least(BLOCK_BYTES / widest, longest_block);
    routine->shape = piece->shape, routine->outer = piece->rank - 1, routine->row = piece->shape[routine->outer];
    routine->is_packed = routine->outer && routine->row * widest < LONG_ROW_BYTES && routine->row <= routine->block;
    while (routine->is_packed && routine->outer > 1 && routine->row * piece->shape[routine->outer - 1] <= routine->block / 2)
        routine->row *= piece->shape[--routine->outer];
    routine->tile_columns = even_columns(routine);
}

static Mover mover_of(Arena *arena, Routine *routine, const Piece *piece, const Access *access, int size) {
    npy_intp unit = access->slot < 0 ? 1 : size, dense = size;
    Mover mover = {access->slot, .size = size, .offset = access->offset * unit, .steps = TAKE(arena, npy_intp, piece->rank)};
    int is_dense = 1, moves_outside = 0, moves_inside = 0;
    for (int axis = piece->rank; axis--;) {
        mover.steps[axis] = access->strides[axis] * unit;
        *(axis < routine->outer ? &moves_outside : &moves_inside) |= access->strides[axis] != 0;
        if (axis >= routine->outer - routine->is_packed) is_dense &= mover.steps[axis] == dense, dense *= piece->shape[axis];
    }
    mover.step = mover.steps[piece->rank - 1], mover.pitch = routine->outer ? mover.steps[routine->outer - 1] : 0;
    mover.is_constant = !moves_outside && (routine->is_packed || !moves_inside) && piece->size > 1;
    if (access->slot >= 0 && (is_dense || piece->size == 1)) mover.mode = DIRECT;
    else if (access->slot >= 0 && !moves_inside && (!routine->is_packed || !moves_outside)) mover.mode = NUMBER;
    else mover.mode = routine->outer < piece->rank - 1 && moves_inside ? TABLED : STRIDED;
    if (routine->outer < piece->rank - 1 && moves_inside) {
        mover.table = TAKE(arena, npy_intp, routine->row);
        for (npy_intp n = 0; n < routine->row; n++)
            for (npy_intp axis = piece->rank - 1, rest = n; axis >= routine->outer; rest /= piece->shape[axis--])
                mover.table[n] += rest % piece->shape[axis] * mover.steps[axis];
    }
    if (!routine->is_packed && labs(mover.step) > 128 && mover.pitch && labs(mover.pitch) < 64)
        routine->tile_columns = least(routine->tile_columns, ACROSS);
    return mover;
}

static inline int is_number(const Order *order) { return order->kind == LOAD && order->source.mode == NUMBER; }

/* A chain runs where its last instruction stands. Loads may come in between, and so run before it. */
static void mark_chains(Routine *routine) {
    Order *orders = routine->orders;
    for (int start = 0, end; start < routine->count; start = end + 1) {
        end = start;
        for (int next = start + 1; orders[start].action && next < routine->count; next++) {
            if (orders[next].action && orders[next].lanes == orders[start].lanes) end = next;
            else if (orders[next].kind > COUNT) break;
        }
        for (int number = start; number <= end; number++) orders[number].chain_start = start, orders[number].chain_end = end;
    }
}

/* A mask cannot leave its chain, and booleans enter only one with lanes of 8 bytes. False if that held. */
static int unchain_strays(Routine *routine) {
    int found = 0;
    for (Order *each = routine->orders; each < routine->orders + routine->count; each++)
        for (int n = 0; n < each->inputs; n++) {
            Order *given = routine->orders + each->input[n];
            int takes_mask = each->action >= BOTH && (each->action != SELECT || !n);
            if (gives_mask(given->action) && !(takes_mask && given->chain_end == each->chain_end)) given->action = 0, found = 1;
            if (takes_mask && !gives_mask(given->action) && (each->action != SELECT || each->size != 8)) each->action = 0, found = 1;
        }
    return found;
}

static void find_chains(Routine *routine, const Piece *piece) {
    Order *orders = routine->orders;
    for (int n = -1; n < piece->store_count; n++) {
        int result = n < 0 ? routine->reduced : piece->stores[n].value;
        if (result >= 0 && gives_mask(orders[result].action)) orders[result].action = 0;
    }
    for (Order *each = orders; each < orders + routine->count; each++) {
        each->lanes = gives_mask(each->action) ? orders[each->input[0]].lanes : each->type;
        /* With bounds that are arrays, NumPy's `clip` may keep other zeros. */
        if (each->action && each->code->second_action && !(orders[each->input[1]].source.is_scalar && orders[each->input[2]].source.is_scalar)) each->action = 0;
    }
    do mark_chains(routine); while (unchain_strays(routine));
    /* NumPy's loop does one operation along a long row sooner. */
    for (Order *each = orders; each < orders + routine->count; each++)
        if (each->chain_start == each->chain_end && !routine->outer && routine->row >= LONG_ROW_BYTES) each->action = 0;
}

/* A chain takes a number as the second operand of a strip. NumPy's loops take one for all. */
static void find_uses(Routine *routine) {
    Order *orders = routine->orders;
    for (Order *each = orders; each < orders + routine->count; each++)
        for (int n = 0; n < each->inputs; n++) {
            Order *given = orders + each->input[n];
            given->last_use = each - orders, given->uses++;
            if (each->action && each->inputs == 3) given->needs_memory |= each->action == SELECT || !n;
            else if (each->action) given->needs_memory |= n == each->inputs - 1 && is_number(orders + each->input[0]);
            else given->needs_memory |= each->kind != APPLY || each->code->kind != LOOP || !given->source.is_constant;
        }
    for (Order *each = orders; each < orders + routine->count; each++)
        if (is_number(each) && each->needs_memory) each->source.mode = STRIDED;
}

static void find_deaths(Routine *routine) {
    Order *orders = routine->orders;
    for (int number = routine->count; number--;) {
        Order *each = orders + number;
        each->within = each->action && each->target < 0 && each->last_use <= each->chain_end && each->uses;
        if (each->last_use == routine->count || each->source.is_constant) continue;
        /* A chain comes back to a block's register for each strip. */
        Order *last = orders + (each->within ? each->last_use : orders[each->last_use].chain_end);
        each->next_dying = last->first_dying, last->first_dying = number;
    }
}

/* Give each instruction a register that no value still in use has. */
static void assign_registers(Routine *routine, Arena *arena) {
    Order *orders = routine->orders;
    int *spare[2] = {TAKE(arena, int, routine->count), TAKE(arena, int, routine->count)}, spares[2] = {0, 0};
    for (Order *each = orders; each < orders + routine->count; each++) {
        int pool = each->within, is_read_in_place = each->kind == LOAD && each->source.mode <= NUMBER;
        if (is_read_in_place || each->target >= 0) each->place = -1;
        else each->place = spares[pool] && !each->source.is_constant ? spare[pool][--spares[pool]] : routine->registers++;
        for (int dying = each->first_dying; dying >= 0; dying = orders[dying].next_dying)
            if (orders[dying].place >= 0) spare[orders[dying].within][spares[orders[dying].within]++] = orders[dying].place;
    }
}

/* The next instruction, if it only adds this product to the strip that is held, or subtracts it. */
static Order *sum_of_product(Routine *routine, int number, int held) {
    Order *product = routine->orders + number, *sum = routine->orders + product->last_use;
    if (product->action != MULTIPLY || !product->within || product->uses != 1 || held < 0) return NULL;
    if (product->input[0] == held || product->input[1] == held) return NULL;
    for (Order *between = product + 1; between < sum; between++) if (between->action) return NULL;
    return (sum->action == ADD && sum->input[1] == held) || ((sum->action == ADD || sum->action == SUBTRACT) && sum->input[0] == held) ? sum : NULL;
}

static inline Link link_with(const Order *orders, int action, int take, int operand) {
    return (Link){action + (is_number(orders + operand) ? BY_NUMBER : 0), take, operand, -1, -1};
}

/* For `where` and `clip`. Gives the last link that it has written. */
static Link *link_three(Link *link, const Order *orders, const Order *each, int held) {
    int take = each->input[0] == held ? -1 : each->input[0];
    if (each->action != SELECT) {
        link[0] = link_with(orders, each->action, take, each->input[1]), link[1] = link_with(orders, each->code->second_action, -1, each->input[2]);
        return link + 1;
    }
    if (!gives_mask(orders[each->input[0]].action)) *link++ = (Link){FLAGS, -1, each->input[0], -1, -1}, take = -1;
    *link = (Link){SELECT, take, each->input[1], each->input[2]};
    return link;
}

static void link_chains(Routine *routine) {
    Order *orders = routine->orders;
    Link *link = routine->links;
    for (int number = 0, held = -1; number < routine->count; number++) {
        Order *each = orders + number, *sum;
        if (!each->action) continue;
        if (number == each->chain_start) each->first_link = link - routine->links, held = -1;
        int first = each->input[0], second = each->input[each->inputs - 1], reads_held = first == held || second == held;
        int turned = first != held && (second == held || is_number(orders + first));
        int main = turned ? second : first, other = turned ? first : second, by_number = is_number(orders + other) ? BY_NUMBER : 0;
        Link *before = link - 1;
        if (each->inputs == 3) {
            link = link_three(link, orders, each, held), reads_held = first == held;
        } else if ((sum = sum_of_product(routine, number, held))) {
            *link = (Link){(sum->action == ADD ? ADD_PRODUCT : SUBTRACT_PRODUCT) + by_number, -1, main, other};
            each = sum, number = sum - orders, reads_held = 1;
        } else {
            int action = each->inputs == 1 ? each->action : (turned ? swapped(each->action) : each->action) + by_number;
            *link = (Link){action, reads_held ? -1 : main, other, -1};
        }
        /* The strip before goes to memory, unless this is its only use. */
        if (held >= 0 && orders[held].uses > reads_held) before->put = held;
        link->put = each->within ? -1 : number, link->is_last = number == each->chain_end;
        link++, held = number;
    }
}

static void add_deliveries(Arena *arena, Routine *routine, const Piece *piece) {
    int overwrites = 0;
    for (int n = 0; n < piece->store_count; n++) overwrites |= piece->stores[n].overwrites;
    for (int n = 0; n < piece->store_count; n++) {
        const Store *store = piece->stores + n;
        Order *value = routine->orders + store->value;
        Delivery *delivery = routine->deliveries + n;
        *delivery = (Delivery){store->value, 0, mover_of(arena, routine, piece, &store->access, value->size)};
        /* What overwrites an input waits until the tile is done, so that an error can be traced.
           But arithmetic outside a chain is never repeated, and at the end it hides nothing. */
        int comes_last = piece->store_count == 1 && store->value == routine->count - 1 && value->code && value->code->action && !value->action;
        delivery->is_done = value->kind > COUNT && value->target < 0 && delivery->target.mode == DIRECT && (!store->overwrites || comes_last);
        if (delivery->is_done) value->target = n;
        else value->last_use = routine->count;
        if (value->kind == LOAD && (value->source.mode == NUMBER || overwrites) && !value->source.table) value->source.mode = STRIDED;
        else if (value->kind == LOAD && overwrites) value->source.mode = TABLED;
    }
}

static Routine *routine_of(Arena *arena, const Steps *plan, const Step *step, const Piece *piece) {
    Routine *routine = TAKE(arena, Routine, 1);
    choose_rows(routine, piece);
    routine->count = piece->count, routine->delivery_count = piece->store_count, routine->reduced = piece->reduced;
    routine->orders = TAKE(arena, Order, piece->count), routine->links = TAKE(arena, Link, 2 * piece->count);
    routine->deliveries = TAKE(arena, Delivery, piece->store_count);
    for (int number = 0; number < piece->count; number++) {
        const Instruction *given = piece->code + number;
        Order *order = routine->orders + number;
        *order = (Order){given->kind, given->type, given->itemsize, given->vertex, given->inputs, .target = -1, .last_use = number, .first_dying = -1};
        memcpy(order->input, given->input, sizeof(order->input));
        order->source.slot = given->access.slot;
        if (given->kind <= COUNT) order->source = mover_of(arena, routine, piece, &given->access, given->itemsize);
        if (given->kind == LOAD) order->source.is_scalar = step->slots[given->access.slot].vertex < 0 || order->source.is_constant;
        if (given->kind == LOAD && order->source.is_constant) order->source.is_scalar = order->source.mode == NUMBER;
        if (given->kind == APPLY) order->code = (const Code *)plan->operations[given->vertex], order->action = order->code->action;
        if (given->kind == CONVERT || (given->kind == APPLY && order->code->kind == CAST))
            order->cast = cast_between(piece->code[given->input[0]].type, given->type);
    }
    Order *last = routine->orders + routine->count - 1;
    if (piece->reduced == routine->count - 1 && last->cast == cast_between(NPY_BOOL, NPY_LONG) && ((const Code *)plan->operations[step->ending])->fold.counts) {
        int is_stored = 0;
        for (int n = 0; n < piece->store_count; n++) is_stored |= piece->stores[n].value == piece->reduced;
        if (!is_stored) routine->reduced = last->input[0], routine->count--;
    }
    find_chains(routine, piece);
    find_uses(routine);
    add_deliveries(arena, routine, piece);
    if (routine->reduced >= 0) {
        Order *reduced = routine->orders + routine->reduced;
        reduced->last_use = routine->count, routine->tile_columns = routine->block;
        if (is_number(reduced)) reduced->source.mode = STRIDED;
    }
    find_deaths(routine);
    assign_registers(routine, arena);
    link_chains(routine);
    int operations = 0;
    for (int number = 0; number < routine->count; number++) operations += routine->orders[number].kind > COUNT;
    routine->is_one_call = !routine->outer && !routine->registers && routine->reduced < 0 && operations <= 1;
    if (routine->is_one_call) routine->tile_columns = even_columns(routine);
    return routine;
}
