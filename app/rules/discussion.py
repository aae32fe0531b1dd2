"""Announcements and the discussion board."""

from collections.abc import Sequence

from sqlalchemy import Row, Select, func, select
from sqlalchemy.orm import aliased

from caloarena.app.database import db
from caloarena.app.models import Competition, Post, User
from caloarena.app.rules import text
from caloarena.app.rules.changes import Actor, organize
from caloarena.app.rules.errors import NotFoundError

LONGEST_TITLE = 150
LONGEST_BODY = 20_000


def topics(competition: Competition) -> Sequence[Row[Post, int]]:
    """List topics with their numbers of replies: announcements first, then the newest."""
    reply = aliased(Post)
    replies = select(func.count()).where(reply.topic_id == Post.id, ~reply.is_removed).scalar_subquery()
    query = _posts(competition).add_columns(replies).where(Post.topic_id.is_(None))
    return db.session.execute(query.order_by(Post.is_announcement.desc(), Post.id.desc())).all()


def latest_announcement(competition: Competition) -> Post | None:
    return db.session.scalar(_posts(competition).where(Post.is_announcement).order_by(Post.id.desc()).limit(1))


def get_post(competition: Competition, post_id: int) -> Post:
    if (post := db.session.scalar(_posts(competition).where(Post.id == post_id))) is None:
        raise NotFoundError("There is no such post.")
    return post


def get_topic(competition: Competition, post_id: int) -> Post:
    post = get_post(competition, post_id)
    return post if post.topic_id is None else get_post(competition, post.topic_id)


def replies_to(competition: Competition, topic: Post) -> Sequence[Post]:
    return db.session.scalars(_posts(competition).where(Post.topic_id == topic.id).order_by(Post.id)).all()


def start_topic(author: User, competition: Competition, title: str, body: str) -> Post:
    return _publish(Post(title=text.line(title, "The title", LONGEST_TITLE)), author, competition, body)


def announce(actor: Actor, competition: Competition, title: str, body: str) -> Post:
    title = text.line(title, "The title", LONGEST_TITLE)
    organize(actor, competition, f"Announced: {title}")
    return _publish(Post(title=title, is_announcement=True), actor, competition, body)


def reply(author: User, competition: Competition, topic: Post, body: str) -> Post:
    return _publish(Post(topic_id=topic.id), author, competition, body)


def remove(actor: Actor, competition: Competition, post: Post) -> None:
    """Hide a post: one's own, or as an organizer anybody's."""
    if post.author is not actor or post.is_announcement:
        organize(actor, competition, f"Removed post {post.id} from the discussion.")
    post.is_removed = True
    db.session.commit()


def _posts(competition: Competition) -> Select[Post]:
    return select(Post).where(Post.competition_id == competition.id, ~Post.is_removed)


def _publish(post: Post, author: Actor, competition: Competition, body: str) -> Post:
    post.body = text.bounded(body, "The message", LONGEST_BODY)
    post.author_id, post.competition_id = author.id if author else None, competition.id
    db.session.add(post)
    db.session.commit()
    return post
