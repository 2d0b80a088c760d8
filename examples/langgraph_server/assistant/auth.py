"""Who is calling, and what of the server's own data they may reach. Memory needs no rule here."""

from langgraph_sdk import Auth

# For the demonstration only. Verify a token from your identity provider instead.
USERS = {"Bearer ana-token": "ana", "Bearer bob-token": "bob"}

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None):
    if authorization not in USERS:
        raise Auth.exceptions.HTTPException(401, "Send a valid token as Authorization: Bearer ...")
    return {"identity": USERS[authorization]}


def is_developer(ctx):
    return isinstance(ctx.user, Auth.types.StudioUser)


@auth.on
async def refuse_the_rest(ctx, value):
    return is_developer(ctx)


@auth.on(resources="assistants", actions=["read", "search"])
async def anyone_may_use_the_agent(ctx, value):
    return True


@auth.on.threads
async def keep_threads_private(ctx, value):
    """A thread shows what was said and recalled in it, so it is as private as the memory."""
    if is_developer(ctx):
        return True
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner


@auth.on.store
async def keep_namespaces_private(ctx, value):
    """MemuStore refuses another user's namespace too, but leaves open one that names no user."""
    namespace = tuple(value.get("namespace") or ())
    return is_developer(ctx) or namespace[1:2] == (ctx.user.identity,)
